method: dphmm
corpus: mboshi
summary: >-
  It learned from 61 minutes of Mboshi (Bantu C25, Congo-Brazzaville), without transcripts: 1,149 sentences by three
  speakers, a quarter of the corpus's train part.
measured_on: >-
  Mboshi's dev part against the LIMSI alignments, in percent, with boundaries matched one-to-one within 20 ms and
  without the files' edges (`zoo evaluate dphmm-mboshi mboshi`)
limits:
  - Units are not phonemes. A phoneme has several, which depend on its context and on the speaker.
  - The dev part has the same three speakers. Fine-tune the model for another speaker, language or microphone.
  - Pauses rest on an energy detector, so loud noise is labelled as speech.
  - The gold alignments are automatic, and 44% of their frames are silence, which raises `nmi` above `speech_nmi`.
  - The recipe reads all the train audio that it finds, so the full corpus gives another model.
