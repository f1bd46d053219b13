"""The noisy channel: how an underlying string of units comes to be said as a surface string.

Each underlying unit is deleted, or said as some surface unit and followed by any number of inserted ones.
Every choice depends on the underlying unit and on its context, which is the surface unit said last.
"""

import numpy as np
from numba import njit

from zoo.discovery.grammar.strings import Strings

SAY, INSERT = 0, 1
_UNIT_PRIOR = 20.0  # How many tokens the base counts as, against a unit's own counts.
_CONTEXT_PRIOR = 10.0  # How many tokens a unit's distribution counts as, against its counts in one context.


def base_channel(similarity: np.ndarray, deletion: float, insertion: float) -> np.ndarray:
    """The channel before any data, from each underlying unit's distribution over surface units.

    A channel's last axis is the surface unit, and then one more entry: for `SAY`, deletion; for `INSERT`, stopping.
    """
    last = np.ones((len(similarity), 1))
    inserted = (similarity + 1 / similarity.shape[1]) / 2
    return np.stack(
        [
            np.hstack([(1 - deletion) * similarity, deletion * last]),
            np.hstack([insertion * inserted, (1 - insertion) * last]),
        ]
    )


def by_unit(counts: np.ndarray, base: np.ndarray) -> np.ndarray:
    """Probabilities `[operation, underlying, surface]` in any context, backing off to `base`."""
    pooled = counts.sum(axis=1)
    return (pooled + _UNIT_PRIOR * base) / (pooled.sum(axis=-1, keepdims=True) + _UNIT_PRIOR)


def estimate(counts: np.ndarray, base: np.ndarray) -> np.ndarray:
    """Probabilities `[operation, context, underlying, surface]`; each context backs off to `by_unit`.

    The last context is the start of an utterance.
    """
    anywhere = by_unit(counts, base)[:, None]
    return (counts + _CONTEXT_PRIOR * anywhere) / (counts.sum(axis=-1, keepdims=True) + _CONTEXT_PRIOR)


@njit(cache=True, nogil=True)
def expected_counts(
    channel: np.ndarray, underlying: Strings, surface: Strings, contexts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Forward-backward over pairs of words, each said after the surface unit `contexts[n]`.

    Returns the expected count of every operation, each pair's log probability, and for each surface unit the
    index in `underlying.units` of the unit that most probably gave it.
    """
    counts = np.zeros_like(channel)
    log_probabilities = np.empty(len(contexts))
    sources = np.empty(len(surface.units), np.int64)
    for pair in range(len(contexts)):
        first, span = underlying.starts[pair], slice(surface.starts[pair], surface.starts[pair + 1])
        word, said = underlying.units[first : underlying.starts[pair + 1]], surface.units[span]
        before = np.append(contexts[pair], said)
        log_probabilities[pair] = _count_pair(channel, word, said, before, counts, sources[span])
        sources[span] += first
    return counts, log_probabilities, sources


@njit(cache=True, nogil=True)
def advance(
    channel: np.ndarray, unit: int, said: np.ndarray, before: np.ndarray, rows: np.ndarray, open_: np.ndarray
) -> None:
    """One step of the forward recursion, over the underlying `unit`.

    `rows[0, j]` is the probability that the units so far gave `said[:j]`, and `rows[1]` gets that with `unit`.
    `open_[j]` is the part of it in which `unit` has been said and more may still be inserted.
    """
    none = channel.shape[-1] - 1
    open_[0] = 0.0
    for j in range(len(said) + 1):
        if j:
            open_[j] = rows[0, j - 1] * channel[SAY, before[j - 1], unit, said[j - 1]]
            open_[j] += open_[j - 1] * channel[INSERT, before[j - 1], unit, said[j - 1]]
        rows[1, j] = (
            rows[0, j] * channel[SAY, before[j], unit, none] + open_[j] * channel[INSERT, before[j], unit, none]
        )


@njit(cache=True, nogil=True)
def _count_pair(
    channel: np.ndarray, word: np.ndarray, said: np.ndarray, before: np.ndarray, counts: np.ndarray, sources: np.ndarray
) -> float:
    none, length = channel.shape[-1] - 1, len(said)
    closed, open_ = np.zeros((len(word) + 1, length + 1)), np.zeros((len(word), length + 1))
    closed[0, 0] = 1.0
    scales = np.empty(len(word))
    for i in range(len(word)):
        advance(channel, word[i], said, before, closed[i : i + 2], open_[i])
        scales[i] = closed[i + 1].sum()
        closed[i + 1] /= scales[i]
    sources[:] = 0
    if not closed[-1, length] > 0:
        return -np.inf
    rest, best = np.zeros(length + 1), np.zeros(length)
    rest[length] = 1 / closed[-1, length]
    for i in range(len(word) - 1, -1, -1):
        unit, rest_open = word[i], 0.0  # What remains from the open state one surface unit on.
        for j in range(length, -1, -1):
            say, insert = channel[SAY, before[j], unit], channel[INSERT, before[j], unit]
            deleted, stopped = say[none] * rest[j] / scales[i], insert[none] * rest[j] / scales[i]
            counts[SAY, before[j], unit, none] += closed[i, j] * deleted
            counts[INSERT, before[j], unit, none] += open_[i, j] * stopped
            spoken = inserted = 0.0
            if j < length:
                spoken, inserted = say[said[j]] * rest_open, insert[said[j]] * rest_open
                counts[SAY, before[j], unit, said[j]] += closed[i, j] * spoken
                counts[INSERT, before[j], unit, said[j]] += open_[i, j] * inserted
                share = closed[i, j] * spoken + open_[i, j] * inserted
                if share > best[j]:
                    best[j], sources[j] = share, i
            rest[j], rest_open = deleted + spoken, stopped + inserted
    return np.log(closed[-1, length]) + np.log(scales).sum()
