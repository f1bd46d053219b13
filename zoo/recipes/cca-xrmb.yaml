method: cca
corpus: xrmb
data: {train_speakers: [JW60, JW61, JW62], test_speakers: [JW63]}
model: {latent_dim: 50}
summary: >-
  It maps each 10 ms of audio to the 50 linear features that best follow the tongue, lips and jaw. View 1 is seven
  frames of 39 MFCCs, and view 2 is seven frames of 16 pellet coordinates. It learned from speakers JW60, JW61 and JW62.
measured_on: the frames inside phones of speaker JW63, whom it never heard (`zoo evaluate cca-xrmb xrmb`)
limits:
  - It learned from 16 minutes of isolated English words by three of the database's speakers, with no sentences.
  - It is a baseline. `dcca-xrmb` finds far more of what the views share.
  - Every fifth record of each speaker, JW63 included, helped to choose the front end's settings.
