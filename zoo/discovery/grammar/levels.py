"""Choosing, without gold, which level of a grammar holds the words."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from zoo.discovery.grammar.posterior import Word


def choose_level(words: Mapping[str, Counter[Word]], utterances: Sequence[np.ndarray]) -> str:
    return next(iter(words))
