method: adaptor-grammar
corpus: brent
summary: >-
  It divides phonemic transcriptions of English into words. Input is in the Brent corpus's alphabet, one character a
  phoneme, as in `yuwanttusiD6bUk`. It learned from the corpus's 9,790 utterances with their spaces removed.
measured_on: >-
  all 9,790 utterances, which it learned from without their spaces (`zoo evaluate adaptor-grammar-brent brent`).
  Scores are percentages; `boundary` counts each utterance's edges and `inner_boundary` does not
limits:
  - It knows short American English utterances spoken to infants, in one phonemic alphabet. It does not read spelling or IPA. For other text, fine-tune it or train a new model.
  - It tends to cut off suffixes that are syllables (`du IN`), and to split rare long words.
  - The gold words of the first 8,000 lines helped to choose the grammar and the defaults.
