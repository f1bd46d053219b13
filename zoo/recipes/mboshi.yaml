title: "Units and words from untranscribed audio (higher is better)"
protocol: >-
  Mboshi: trained on the train audio at hand and scored on dev, against the LIMSI alignments. ARCTIC: trained and scored
  on the same sentences, with the same settings. Matches are within 20 ms. Unit boundaries leave out each file's edges,
  and word boundaries its first onset and last offset.
corpus: mboshi
columns:
  NMI: {metric: nmi}
  speech NMI: {metric: speech_nmi}
  unit boundary F: {metric: boundary_f}
  word boundary F: {metric: word_boundary_f}
  token F: {metric: token_f}
  seconds: {metric: seconds}
paper:
  heading: "published HMM: NMI / boundary F"
  differs: the published systems train on all 4.5 hours of Mboshi, and may use another alignment.
rows:
  - {name: k-means, method: dphmm, trivial: k-means}
  - {name: Spectral peaks, method: dphmm, trivial: spectral peaks}
  - {name: DP-HMM, method: dphmm, paper: 35.9 / 47.9}
  - {name: A word at every spectral peak, method: dphmm, trivial: spectral peaks as words}
  - {name: Words between energy valleys, method: dphmm, trivial: energy valleys}
  - {name: Joint model, method: lexicon}
  - {name: "ARCTIC: k-means", method: dphmm, corpus: arctic, trivial: k-means}
  - {name: "ARCTIC: spectral peaks", method: dphmm, corpus: arctic, trivial: spectral peaks}
  - {name: "ARCTIC: DP-HMM", method: dphmm, corpus: arctic}
