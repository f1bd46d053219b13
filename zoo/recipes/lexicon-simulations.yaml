title: "The joint model on Mboshi dev: amount of audio, grammar, and parts removed (higher is better)"
protocol: As in the benchmark mboshi. Each row changes one thing in the default model, unless its name says otherwise.
corpus: mboshi
columns:
  NMI: {metric: nmi}
  word boundary F: {metric: word_boundary_f}
  token F: {metric: token_f}
rows:
  - {name: A word at every spectral peak, method: dphmm, trivial: spectral peaks as words}
  - {name: Words between energy valleys, method: dphmm, trivial: energy valleys}
  - {name: Default, method: lexicon}
  - {name: 5 minutes of audio, method: lexicon, data: {minutes: 5}}
  - {name: 20 minutes of audio, method: lexicon, data: {minutes: 20}}
  - {name: Unigram grammar, method: lexicon, model: {grammar: unigram}}
  - {name: Syllable grammar, method: lexicon, model: {grammar: syllables}}
  - {name: No channel, method: lexicon, model: {channel: false}}
  - {name: No sonority cues, method: lexicon, model: {cues: 0}}
  - {name: "Sonority cues alone, no channel", method: lexicon, baseline: true, model: {cues: 100, channel: false}}
