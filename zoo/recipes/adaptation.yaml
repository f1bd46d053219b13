title: "Hillenbrand to XRMB: vowel frame error % after five tokens a vowel from one speaker (lower is better)"
protocol: >-
  Nine vowels, each token cut to its middle 60%. The seed draws the five tokens, and all the speaker's other tokens are
  scored. Default settings were chosen on every fifth record; the second column leaves those out.
corpus: xrmb
data: {tokens: 5}
fold: speaker
seeded: draw
columns:
  frame error: {metric: frame_error}
  on untouched records: {metric: frame_error, data: {test_records: untouched}}
paper:
  heading: "Li and Bilmes: frame error %"
  differs: the paper adapts between speakers of the Vocal Joystick corpus, on 1,000 frames of eight sustained vowels.
rows:
  - {name: Unadapted, method: mlp, baseline: true, base: mlp-hillenbrand, trains: false, paper: 32.03}
  - {name: From scratch, method: mlp, baseline: true, paper: 14.21}
  - {name: Fine-tuned, method: mlp, base: mlp-hillenbrand, paper: 11.56}
