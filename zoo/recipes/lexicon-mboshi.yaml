method: lexicon
corpus: mboshi
summary: >-
  It cuts Mboshi speech into units and word-like stretches, and names each word by its underlying form. It learned from
  61 minutes of audio by three speakers, with no transcripts.
measured_on: Mboshi dev, whose speakers it has heard, within 20 ms (`zoo evaluate lexicon-mboshi mboshi`)
limits:
  - Fewer than one of its words in ten has both edges right. Most of its words are syllables, so take them as hints.
  - Falls in sonority earn nearly all of its word scores; the grammar and the channel add little to them.
  - Its units depend on the speaker, so one word from two speakers seldom gets one name.
  - It holds its learned lexicon, as strings of units. For another language, fine-tune it or train a new one.
