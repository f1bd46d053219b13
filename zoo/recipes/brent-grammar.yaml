title: "Words in unsegmented text, by the adaptor grammar (higher is better)"
protocol: >-
  Trained and scored on each whole corpus, without its spaces. Settings were chosen on Brent's first 8,000 lines; the
  rule for the word level was chosen in view of all four languages. Boundary F counts each utterance's edges.
corpus: brent
columns:
  token F: {metric: token_f}
  boundary F: {metric: boundary_f}
  type F: {metric: type_f}
  seconds: {metric: seconds}
paper:
  heading: "Johnson et al. 2014: token F"
quick: {passes: 2, runs: 1}
rows:
  - {name: Whole utterances, method: adaptor-grammar, trivial: whole utterances}
  - {name: Random cuts, method: adaptor-grammar, trivial: random cuts}
  - {name: Unigram, method: adaptor-grammar, model: {grammar: unigram}}
  - {name: Collocations, method: adaptor-grammar, model: {grammar: collocations}}
  - {name: Morphemes, method: adaptor-grammar, model: {grammar: morphemes}}
  - {name: "Online variational, 4 pooled runs", method: adaptor-grammar, model: {update: online-variational, passes: 10, runs: 4}}
  - {name: Syllables (default), method: adaptor-grammar, paper: 87}
  - {name: "Function words, 16 pooled runs", method: adaptor-grammar, model: {grammar: function-words, runs: 16}, paper: 92.4}
  - {name: Spanish, method: adaptor-grammar, corpus: childes, data: {language: spanish}}
  - {name: Japanese, method: adaptor-grammar, corpus: childes, data: {language: japanese}}
  - {name: Mboshi text, method: adaptor-grammar, corpus: mboshi}
