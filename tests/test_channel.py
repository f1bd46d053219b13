"""The channel and the decoder against brute-force enumeration."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zoo.discovery.grammar.strings import Strings
from zoo.discovery.joint.channel import INSERT, SAY, base_channel, estimate, expected_counts
from zoo.discovery.joint.decoder import Decoder, Token

UNDERLYING, SURFACE = 3, 3


def random_channel(seed):
    return np.random.default_rng(seed).dirichlet(np.ones(SURFACE + 1), (2, SURFACE + 1, UNDERLYING))


def histories(word, said, context, inserting=None):
    """Every list of operations by which `word` gives `said`."""
    operation, unit = (SAY, word[0]) if inserting is None and word else (INSERT, inserting)
    if unit is None:
        yield from [[]] * (not said)
        return
    rest = word[1:] if operation == SAY else word
    yield from ([(operation, context, unit, SURFACE), *more] for more in histories(rest, said, context))
    if said:
        yield from ([(operation, context, unit, said[0]), *more] for more in histories(rest, said[1:], said[0], unit))


def probability(channel, word, said, context):
    return sum(np.prod([channel[step] for step in steps]) for steps in histories(word, said, context))


@given(
    st.integers(0, 99),
    st.lists(st.integers(0, UNDERLYING - 1), min_size=1, max_size=4),
    st.lists(st.integers(0, SURFACE - 1), max_size=4),
    st.integers(0, SURFACE),
)
def test_counts_match_enumeration(seed, word, said, context):
    channel, total = random_channel(seed), probability(random_channel(seed), word, said, context)
    expected = np.zeros_like(channel)
    for steps in histories(word, said, context):
        for step in steps:
            expected[step] += np.prod([channel[each] for each in steps]) / total
    counts, log_probabilities, _ = expected_counts(
        channel, Strings.of([word] * 2), Strings.of([said] * 2), np.array([context] * 2)
    )
    np.testing.assert_allclose(counts, 2 * expected, atol=1e-12)
    np.testing.assert_allclose(log_probabilities, np.log(total))


def test_the_channel_is_a_distribution_over_surface_strings():
    base = base_channel(np.array([[0.8, 0.1, 0.1], [0.1, 0.2, 0.7], [0, 0, 1]]), 0.1, 0.02)
    channel = estimate(random_channel(0), base)
    strings = [said for length in range(8) for said in product(range(SURFACE), repeat=length)]
    logs = expected_counts(
        channel, Strings.of([[0, 1]] * len(strings)), Strings.of(strings), np.zeros(len(strings), int)
    )[1]
    assert np.exp(logs).sum() == pytest.approx(1, abs=1e-3)


def test_context_is_learned():
    """Unit 0 is said as 2 after 1, and as itself elsewhere."""
    base = base_channel(np.array([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0, 0, 1]]), 0.05, 0.05)
    counts = np.zeros((2, SURFACE + 1, UNDERLYING, SURFACE + 1))
    for _ in range(3):
        pairs = Strings.of([[0, 1, 0]] * 200), Strings.of([[0, 1, 2]] * 200), np.full(200, SURFACE)
        counts, _, sources = expected_counts(estimate(counts, base), *pairs)
    channel = estimate(counts, base)
    assert min(channel[SAY, 1, 0, 2], channel[SAY, SURFACE, 0, 0]) > 0.95
    assert sources.tolist() == list(range(600))


@given(st.integers(0, 99), st.lists(st.integers(0, SURFACE - 1), min_size=1, max_size=4))
def test_the_decoder_finds_the_best_words(seed, said):
    counts = Counter({(0,): 3, (0, 1): 9, (1, 2, 0): 20, (1, 0): 2})
    decoder = Decoder(counts, channel := random_channel(seed))
    cues = np.random.default_rng(seed).normal(size=len(said))

    def best(start, end):
        context, part = said[start - 1] if start else SURFACE, said[start:end]
        options = {word: (n - 1) / 35 * probability(channel, word, part, context) for word, n in counts.items()}
        new = part
        steps = zip([context, *part], new, part, strict=False)
        faithful = np.prod([channel[SAY, c, u, s] * channel[INSERT, s, u, SURFACE] for c, u, s in steps])
        novel = 3 / 35 * decoder.spelling[[UNDERLYING, *new], [*new, UNDERLYING]].prod() * faithful
        value, word = max([(novel, tuple(new)), *((value, word) for word, value in options.items())])
        return np.log(value) + cues[start], Token(word, start, end)

    def paths(start):
        yield from [(0, [])] * (start == len(said))
        for end in range(start + 1, len(said) + 1):
            score, token = best(start, end)
            yield from ((score + more, [token, *tokens]) for more, tokens in paths(end))

    assert decoder.decode(np.array(said), cues) == max(paths(0))[1]


def test_a_mistake_does_not_explain_itself():
    channel = estimate(np.zeros((2, 5, 4, 5)), base_channel(np.eye(4) * 0.96 + 0.01, 0.01, 0.01))
    right, wrong = (0, 1, 2, 3), (0, 1, 1, 3)
    decoder = Decoder(Counter({right: 50, wrong: 2}), channel)
    assert decoder.decode(np.array(wrong), np.zeros(4), own=[wrong]) == [Token(right, 0, 4)]
    assert decoder.decode(np.array(wrong), np.zeros(4)) == [Token(wrong, 0, 4)]
