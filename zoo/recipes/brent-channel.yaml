title: "Brent with 10% of its phonemes edited by context-dependent rules: token F (higher is better)"
protocol: >-
  Trained and scored on all lines. The seed also draws the rules and edits. Rare rules cover every context and seldom
  apply; frequent rules cover some and apply half of the time. Settings were chosen on the first 8,000 lines, with other
  draws.
corpus: brent-edited
seeded: draw
columns:
  token F: {metric: token_f}
  "after line 8,000": {metric: token_f, data: {test: rest}}
rows:
  - {name: Random cuts, method: lexicon, trivial: random cuts}
  - {name: "Clean, no channel", method: lexicon, baseline: true, data: {edits: 0}, model: {channel: false}}
  - {name: "Rare rules, no channel", method: lexicon, baseline: true, model: {channel: false}}
  - {name: "Rare rules, channel", method: lexicon}
  - {name: "Frequent rules, no channel", method: lexicon, baseline: true, data: {rules: frequent}, model: {channel: false}}
  - {name: "Frequent rules, channel", method: lexicon, data: {rules: frequent}}
