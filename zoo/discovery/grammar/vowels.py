"""Finding the vowels of a text from how its units alternate."""

import numpy as np
from scipy.special import entr, xlogy

from zoo.discovery.grammar.strings import Strings

_MOSTLY = 0.75


def bigrams(text: Strings, units: int) -> np.ndarray:
    """How often each unit follows each other. Row and column 0 are the utterance's edge."""
    padded = np.insert(text.units.astype(np.int64) + 1, text.starts, 0)
    counts = np.bincount(padded[:-1] * (units + 1) + padded[1:], minlength=(units + 1) ** 2)
    counts[0] = 0
    return counts.reshape(units + 1, units + 1).astype(np.float64)


def find_vowels(text: Strings, units: int, known: np.ndarray | None = None, trust: float = 0) -> np.ndarray:
    """Whether each unit is a vowel.

    The most negative eigenvector of the normalised adjacency matrix splits the units into two classes that
    alternate. Single units then change class while that raises the likelihood of a class-bigram model. The vowels
    are the class that more utterances contain, that fewer begin with, and that has less variety. A unit that nearly
    always comes before another vowel (a glide, or the end of a digraph) is no nucleus, and joins the consonants.

    Args:
        known: The classes of the first units, from an earlier text.
        trust: That text's length in units. Its classes stand unless this text is a tenth as long.
    """
    counts = bigrams(text, units)
    seen = counts[1:].sum(1) > 0
    links = (counts + counts.T)[1:, 1:] * (1 - np.eye(units))
    scale = np.maximum(links.sum(1), 1) ** -0.5
    vowels = _refined(counts, np.linalg.eigh(scale[:, None] * links * scale)[1][:, 0] > 0) & seen
    if _vowel_likeness(text, ~vowels) > _vowel_likeness(text, vowels):
        vowels = ~vowels & seen
    vowels &= counts[1:, 1:] @ vowels <= _MOSTLY * counts[1:].sum(1)
    if known is not None:
        kept = ~seen[: len(known)] | (10 * len(text.units) < trust)
        vowels[: len(known)][kept] = known[kept]
    return vowels


def _refined(counts: np.ndarray, vowels: np.ndarray) -> np.ndarray:
    member = np.eye(3)[np.concatenate([[2], vowels.astype(int)])]
    table, moved = member.T @ counts @ member, True
    while moved:
        moved = False
        for unit in range(1, len(counts)):
            step = member[unit, [1, 0, 2]] - member[unit]
            trial = table + np.outer(step, counts[unit] @ member) + np.outer(counts[:, unit] @ member, step)
            trial += counts[unit, unit] * np.outer(step, step)
            if _likelihood(trial) > _likelihood(table) + 1e-6:
                member[unit] += step
                table, moved = trial, True
    return member[1:, 1] > 0


def _likelihood(table: np.ndarray) -> float:
    return float(xlogy(table, table).sum() - sum(xlogy(side, side).sum() for side in (table.sum(0), table.sum(1))))


def _vowel_likeness(text: Strings, members: np.ndarray) -> float:
    firsts = text.starts[:-1][text.lengths > 0]
    flags = members[text.units]
    variety = entr(np.bincount(text.units[flags]) / max(flags.sum(), 1)).sum()
    return float(10 * np.logical_or.reduceat(flags, firsts).mean() - flags[firsts].mean() - variety)
