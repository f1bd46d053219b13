"""The parts that join units to words: the noisy channel, the word decoder and cues to word edges."""
