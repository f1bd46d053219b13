"""Inside and outside probabilities under the PCFG that an adaptor grammar's counts imply."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from zoo.discovery.grammar.compiled import LEFT, NONE, PARENT, RIGHT, WEIGHT, Compiled
from zoo.discovery.grammar.strings import UNIQUE, Text

# Kernels allocate nothing, so they need no reference counts, which would cost more than their short loops.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp"}, "_nrt": False}
kernel: Any = njit(cache=True, nogil=True, **_OPTIONS)
_SLACK = 1e-6


class Weights(NamedTuple):
    """A rule has the probability `rules[r] / totals[owner[r]]`. An adapted category `c` gives string `s` the
    probability `(cached[s, c] + fresh[c] * base(s)) / mass[c]`."""

    rules: np.ndarray
    totals: np.ndarray
    cached: np.ndarray
    fresh: np.ndarray
    mass: np.ndarray


class Chart(NamedTuple):
    """Working memory for one utterance.

    Attributes:
        inside: By position, symbol and length. A tail is at length 0, divided by `scales` from its position on.
        reach: By position and symbol, the greatest length with any probability.
        chances: The probability of each rule that is not lexical.
    """

    inside: np.ndarray
    reach: np.ndarray
    scales: np.ndarray
    chances: np.ndarray

    @classmethod
    def fitting(cls, grammar: Compiled, text: Text) -> "Chart":
        shape = (int(np.diff(text.starts).max()) + 1, len(grammar.parent_starts) - 1, text.numbers.shape[1] + 1)
        return cls(np.zeros(shape), np.zeros(shape[:2], np.int64), np.ones(shape[0]), np.ones(grammar.first_lexical))


@kernel
def fill(
    grammar: Compiled, weights: Weights, text: Text, chart: Chart, first: int, size: int, limit: int, slack: float
) -> None:
    """The inside probabilities of the first `limit` symbols over `size` units of the text.

    Any category that rewrites to units gives an unseen unit a small probability, and every other at least `slack`.
    """
    inside, reach, chances, rules = chart.inside, chart.reach, chart.chances, grammar.by_left
    for weight in range(len(chances)):
        chances[weight] = weights.rules[weight] / weights.totals[grammar.owner[weight]]
    for start in range(size - 1, -1, -1):
        here, widest = inside[start], min(size - start, inside.shape[2] - 1)
        for symbol in range(grammar.end):
            reach[start, symbol] = 0
        for symbol in range(limit):
            here[symbol, 1 : widest + 1] = 0
        for place, symbol in enumerate(grammar.lexical):
            weight = grammar.first_lexical + text.units[first + start] * len(grammar.lexical) + place
            if weight >= len(weights.rules):
                here[symbol, 1] = _SLACK
            elif weights.rules[weight] > 0:
                here[symbol, 1] = weights.rules[weight] / weights.totals[grammar.owner[weight]]
            else:
                here[symbol, 1] = slack
        for length in range(1, widest + 1):
            number = text.numbers[first + start, length - 1]
            for symbol in range(limit):
                value = here[symbol, length]
                if value == 0:
                    continue
                reach[start, symbol] = length
                cache = grammar.base_of[symbol]
                if cache != NONE:
                    cached = weights.cached[number, cache] if number != UNIQUE else 0.0
                    here[symbol + 1, length] = (cached + weights.fresh[cache] * value) / weights.mass[cache]
                    continue
                for place in range(grammar.left_starts[symbol], grammar.left_starts[symbol + 1]):
                    row = np.uint64(place)  # Unsigned indices spare numba a test for negative ones.
                    parent, right = np.uint64(rules[row, PARENT]), rules[row, RIGHT]
                    factor = value * chances[np.uint64(rules[row, WEIGHT])]
                    if right == NONE:
                        here[parent, length] += factor
                    elif length < widest and parent < limit:
                        middle, other = np.uint64(start + length), np.uint64(right)
                        for more in range(1, min(reach[middle, other], widest - length) + 1):
                            here[parent, np.uint64(length + more)] += factor * inside[middle, other, np.uint64(more)]


@kernel
def parse(grammar: Compiled, weights: Weights, text: Text, chart: Chart, utterance: int, slack: float) -> float:
    """Fill the chart for an utterance. Returns its log probability, which is -inf if it has no parse."""
    first = text.starts[utterance]
    size = text.starts[utterance + 1] - first
    fill(grammar, weights, text, chart, first, size, grammar.end, slack)
    inside, rules, end = chart.inside, grammar.by_parent, grammar.end
    inside[size, end:, 0] = 0
    inside[size, end, 0] = chart.scales[size] = 1
    log_scale = 0.0
    for start in range(size - 1, -1, -1):
        inside[start, end:, 0] = 0
        chart.scales[start], total = 1, 0.0
        for row in range(grammar.parent_starts[end], len(rules)):
            left, right, value = rules[row, LEFT], rules[row, RIGHT], 0.0
            if left == NONE:
                value = inside[start, right, 0]
            else:
                scale = 1.0
                for length in range(1, chart.reach[start, left] + 1):
                    value += inside[start, left, length] * inside[start + length, right, 0] * scale
                    scale /= chart.scales[start + length]
            value *= chart.chances[rules[row, WEIGHT]]
            inside[start, rules[row, PARENT], 0] += value
            total += value
        if total > 0:
            chart.scales[start] = total
            log_scale += np.log(total)
            for symbol in range(end, inside.shape[1]):
                inside[start, symbol, 0] /= total
    return np.log(inside[0, -1, 0]) + log_scale


@kernel
def _outside_of_tails(grammar: Compiled, chart: Chart, outside: np.ndarray, start: int) -> None:
    inside, rules = chart.inside, grammar.by_parent
    for row in range(len(rules) - 1, grammar.parent_starts[grammar.end] - 1, -1):
        left, right = rules[row, LEFT], rules[row, RIGHT]
        factor = outside[start, rules[row, PARENT], 0] * chart.chances[rules[row, WEIGHT]]
        if left == NONE:
            outside[start, right, 0] += factor
            continue
        for length in range(1, chart.reach[start, left] + 1):
            factor /= chart.scales[start + length - 1]
            outside[start, left, length] += factor * inside[start + length, right, 0]
            outside[start + length, right, 0] += factor * inside[start, left, length]


@kernel
def _fill_outside(grammar: Compiled, chart: Chart, outside: np.ndarray, size: int) -> None:
    """Outside probabilities over the utterance's probability.

    A saved cache holds strings and no trees, so a cached string is analysed as its base would analyse it.
    """
    inside, rules = chart.inside, grammar.by_left
    for start in range(size + 1):
        outside[start, :, : size - start + 1] = 0
    outside[0, -1, 0] = 1 / inside[0, -1, 0]
    for start in range(size):
        _outside_of_tails(grammar, chart, outside, start)
        here, widest = outside[start], min(size - start, inside.shape[2] - 1)
        for length in range(widest, 0, -1):
            for symbol in range(grammar.end - 1, -1, -1):
                value = inside[start, symbol, length]
                if value == 0:
                    continue
                if grammar.base_of[symbol] != NONE:
                    here[symbol, length] = here[symbol + 1, length] * inside[start, symbol + 1, length] / value
                for row in range(grammar.left_starts[symbol], grammar.left_starts[symbol + 1]):
                    parent, right, chance = rules[row, PARENT], rules[row, RIGHT], chart.chances[rules[row, WEIGHT]]
                    if right == NONE:
                        here[symbol, length] += chance * here[parent, length]
                    elif length < widest:
                        middle, other, total = np.uint64(start + length), np.uint64(right), 0.0
                        for more in range(1, min(chart.reach[middle, other], widest - length) + 1):
                            above = chance * here[np.uint64(parent), np.uint64(length + more)]
                            total += above * inside[middle, other, np.uint64(more)]
                            outside[middle, other, np.uint64(more)] += above * value
                        here[symbol, length] += total


@kernel
def add_constituents(
    grammar: Compiled,
    weights: Weights,
    text: Text,
    chart: Chart,
    outside: np.ndarray,
    symbols: np.ndarray,
    found: np.ndarray,
    log_probabilities: np.ndarray,
) -> None:
    """Add to `found[position, k, length - 1]` the posterior probability that `symbols[k]` spans that stretch.

    An utterance with no parse (one with no vowel, say) is tried again with any unit allowed in any class.
    """
    for utterance in range(len(text.starts) - 1):
        first = text.starts[utterance]
        size = text.starts[utterance + 1] - first
        for slack in (0.0, _SLACK):
            log_probabilities[utterance] = parse(grammar, weights, text, chart, utterance, slack)
            if np.isfinite(log_probabilities[utterance]):
                _fill_outside(grammar, chart, outside, size)
                for start in range(size):
                    for place, symbol in enumerate(symbols):
                        for length in range(1, chart.reach[start, symbol] + 1):
                            chance = chart.inside[start, symbol, length] * outside[start, symbol, length]
                            found[first + start, place, length - 1] += chance
                break
