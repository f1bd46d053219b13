title: "XRMB: total correlation of the top 50 components on an unseen speaker (higher is better)"
protocol: >-
  Leave one speaker out, and score that speaker's frames inside phones. Default settings were chosen on every fifth
  record; the second column leaves those out.
corpus: xrmb
fold: test_speakers
columns:
  total correlation: {metric: total_correlation}
  on untouched records: {metric: total_correlation, data: {test_records: untouched}}
paper:
  heading: "Wang et al. 2016: phone error %"
  differs: the paper scores a tandem recogniser on all 47 speakers, with its own features.
rows:
  - {name: Untrained networks, method: dcca, baseline: true, model: {latent_dim: 50, learning_rate: 0}, trainer: {max_epochs: 1}}
  - {name: CCA, method: cca, baseline: true, model: {latent_dim: 50}, paper: 29.4}
  - {name: DCCA, method: dcca, model: {latent_dim: 50}, paper: 25.4}
