"""Choosing, without gold, which level of a grammar holds the words."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from scipy.special import entr, xlogy

from zoo.discovery.grammar.posterior import Word
from zoo.discovery.grammar.strings import Strings
from zoo.discovery.grammar.vowels import bigrams

# Set in view of the gold words of Brent's first 8,000 lines and of the Spanish, Japanese and Mboshi texts.
LEAST_GAIN = 2.9
SHORTEST_TEXT = 5000  # In units. A bigram model overfits a shorter one, so its gains say nothing.


def lexical_gain(words: Counter[Word], text: Strings) -> float:
    """The bits a word that a unigram model of these words saves over a bigram model of the text's units.

    Syllables recur about as often as their sounds predict, so they gain little. Words recur far more often.
    """
    pairs, counts = bigrams(text, int(text.units.max()) + 1), np.array(list(words.values()))
    by_sounds = -xlogy(pairs, pairs / np.maximum(pairs.sum(1, keepdims=True), 1)).sum() / counts.sum()
    return float((by_sounds - entr(counts / counts.sum()).sum()) / np.log(2))


def choose_level(levels: Mapping[str, Counter[Word]], text: Strings) -> str:
    """The lowest level whose pieces gain `LEAST_GAIN` bits each; if none does, the one that gains most."""
    if len(text.units) < SHORTEST_TEXT:
        return next(iter(levels))
    gains = {level: min(lexical_gain(words, text), LEAST_GAIN) for level, words in levels.items()}
    return max(gains, key=gains.__getitem__)
