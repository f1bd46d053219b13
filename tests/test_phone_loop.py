"""The DP-HMM's inference, against enumeration, a dense log-space HMM and sampling."""

from itertools import pairwise, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import zoo
from datamodules import MboshiDataModule
from datamodules.frontend import Frames
from zoo.discovery.hmm.gaussians import expanded
from zoo.discovery.hmm.loop import PAUSE, PhoneLoop
from zoo.discovery.hmm.observations import LONGEST_PIECE, Observation, observed, statics_among

seeds = st.integers(0, 10**6)


def observation(values, level=None):
    level = np.full(len(values), 80.0) if level is None else level
    return Observation.of(Frames(values, level, np.arange(len(values))))


def clusters(seed, frames=120, width=3):
    random = np.random.default_rng(seed)
    values = np.repeat(2 * random.normal(size=(4, width))[random.integers(4, size=frames)], 6, 0)[:frames]
    return observation(values + random.normal(size=values.shape), np.where(np.arange(frames) < 30, 40.0, 90.0))


def e_step(loop, observations, scale=1.0, dtype=torch.float64, potential=None):
    decoder, total = loop.decoder(scale, dtype), loop.no_statistics()
    for each in observations:
        decoder.accumulate(total, each, potential)
    return total


def trained(seed, units=3, states=2, components=1, steps=4):
    loop, data = PhoneLoop(3, 1, units, states, components), [clusters(seed)]
    loop.initialise(data, seed)
    for _ in range(steps):
        loop.update(e_step(loop, data))
    return loop


def log_emissions(loop, each, scale=1.0):
    """By (frame, state, unit), and the components' shares, from the formula."""
    gaussians, x = loop.gaussians, (each.values.double() @ loop.basis)[:, None, None, None]
    mean, square = gaussians.mean_moments()
    distance = gaussians.precisions.expected() * ((x - mean) ** 2 + square - mean**2)
    densities = 0.5 * (gaussians.precisions.expected_log() - np.log(2 * np.pi) - distance).sum(-1)
    densities += gaussians.mixing.expected_log().permute(2, 0, 1)
    detector = each.detector[:, (torch.arange(loop.units) != PAUSE).long()]
    return (scale * densities.logsumexp(1) + detector[:, None]).numpy(), densities.softmax(1).numpy()


@given(seeds, st.integers(1, 3), st.integers(1, 2), st.integers(1, 5))
def test_inference_matches_enumeration(seed, states, components, frames):
    loop, random = trained(seed, 2, states, components, steps=2), np.random.default_rng(seed)
    each, potential = observation(random.normal(size=(frames, 3))), random.normal(size=(frames, 2)) + np.array([20, 0])
    scores = log_emissions(loop, each, 0.7)[0] + potential[:, None]
    enter, stay, leave = (part.numpy() for part in loop.log_transitions())
    weights, counts, occupied, paths = [], [], [], []
    # A path is its first unit and, for each later frame, to stay (-1) or to move (with the unit, if it is a new one).
    for first, *moves in product(range(2), *[range(-1, 2)] * (frames - 1)):
        state, unit, weight, path = 0, first, enter[first] + scores[0, 0, first], [[first, 0, 0]]
        count, units = np.zeros((3, states, 2)), [first]
        count[0, 0, first] = 1
        for frame, move in enumerate(moves, 1):
            weight += (stay if move < 0 else leave)[state, unit]
            count[1 if move < 0 else 2, state, unit] += 1
            if move >= 0:
                state = (state + 1) % states
                if state == 0:
                    unit, weight = move, weight + enter[move]
                    path.append([unit, frame, frame])
                elif move != unit:
                    weight = -np.inf
                count[0, state, unit] += 1
            weight, path[-1][2] = weight + scores[frame, state, unit], frame
            units.append(unit)
        weights.append(weight), counts.append(count), occupied.append(np.eye(2)[units]), paths.append(path)
    shares, potential = np.exp(weights - logsumexp(weights)), torch.from_numpy(potential)
    total, decoder = e_step(loop, [each], 0.7, potential=potential), loop.decoder(0.7, torch.float64)
    assert float(total.log_weight) == pytest.approx(logsumexp(weights))
    np.testing.assert_allclose(total.transitions, np.tensordot(shares, counts, 1), atol=1e-9)
    np.testing.assert_allclose(decoder.posteriorgram(each, potential), np.tensordot(shares, occupied, 1), atol=1e-9)
    best = decoder.segments(each, potential).tolist()
    assert max(w for w, path in zip(weights, paths, strict=True) if path == best) == pytest.approx(max(weights))


def assert_matches_log_space(loop, each):
    scores, shares = log_emissions(loop, each)
    enter, stay, leave = (part.numpy().ravel() for part in loop.log_transitions())
    size, units, flat = len(stay), loop.units, scores.reshape(len(each), -1)
    moves = np.full((size, size), -np.inf)
    moves[np.arange(size - units), np.arange(units, size)] = leave[:-units]
    moves[-units:, :units] = leave[-units:, None] + enter
    np.fill_diagonal(moves, stay)
    alpha, beta = np.full(flat.shape, -np.inf), np.zeros(flat.shape)
    alpha[0, :units] = enter + flat[0, :units]
    for t in range(1, len(flat)):
        alpha[t] = flat[t] + np.logaddexp.reduce(alpha[t - 1, :, None] + moves, 0)
        beta[-t - 1] = np.logaddexp.reduce(moves + flat[-t] + beta[-t], 1)
    evidence = logsumexp(alpha[-1])
    posteriors = np.exp(alpha + beta - evidence).reshape(scores.shape)
    moments = (shares * posteriors[:, None]).reshape(len(flat), -1).T @ expanded(
        each.values.double() @ loop.basis
    ).numpy()
    stays = np.exp(alpha[:-1] + stay + flat[1:] + beta[1:] - evidence).sum(0)
    for dtype, tolerance in ((torch.float64, 1e-8), (torch.float32, 1e-3)):
        total = e_step(loop, [each], dtype=dtype)
        assert float(total.log_weight) == pytest.approx(evidence, rel=tolerance / 100)
        np.testing.assert_allclose(total.moments, moments, tolerance, tolerance)
        np.testing.assert_allclose(total.transitions[1].ravel(), stays, tolerance, tolerance)
        np.testing.assert_allclose(loop.decoder(1, dtype).posteriorgram(each), posteriors.sum(1), atol=tolerance)


@pytest.mark.parametrize("components", [1, 3])
def test_matches_a_log_space_hmm(components):
    assert_matches_log_space(trained(0, 5, 3, components), clusters(1))


@pytest.mark.real
def test_matches_a_log_space_hmm_on_real_audio():
    for each in MboshiDataModule(minutes=0.08).examples("train").fields[0].values:
        assert_matches_log_space(zoo.load("dphmm-mboshi").loop, observed(each))


def test_expected_log_densities_match_sampling():
    gaussians, x = trained(0).gaussians, torch.tensor([[0.3, -1.0, 0.5]], dtype=torch.float64)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        shared, own, precision = (
            factor.distribution(factor.value).sample((20_000,))
            for factor in (gaussians.unit_means, gaussians.state_means, gaussians.precisions)
        )
    normal = torch.distributions.Normal(torch.cat([shared.expand(-1, -1, 2, -1, -1), own], -1), precision.rsqrt())
    sampled = normal.log_prob(x[0]).sum(-1).mean(0).flatten()
    np.testing.assert_allclose((expanded(x) @ gaussians.weights())[0], sampled, rtol=0.02)


@given(seeds, st.integers(1, 3), st.integers(1, 3), st.integers(0, 3))
def test_the_bound_never_falls(seed, states, components, shared):
    loop, data, bounds = PhoneLoop(3, shared, 6, states, components), [clusters(seed), clusters(seed + 1, 41)], []
    loop.initialise(data, seed)
    for scale in (0.1, 0.1, 0.2, 0.5, 0.5, 0.5, 1, 1, 1, 1):
        total = e_step(loop, data, scale)
        bounds.append(loop.bound(total, scale))
        loop.update(total)
    assert np.diff(bounds).min() > -1e-7


def test_the_updates_find_a_maximum_of_the_bound():
    loop, data = trained(3, components=2, steps=400), [clusters(3)]
    best, random = loop.bound(e_step(loop, data)), np.random.default_rng(0)
    for factor in loop.factors:
        optimum, direction = factor.value.clone(), torch.from_numpy(random.normal(size=factor.value.shape))
        for step in (-0.01, 0.01):
            factor.value.copy_(optimum * (1 + step * direction))
            assert loop.bound(e_step(loop, data)) < best
        factor.value.copy_(optimum)


def test_an_unused_unit_keeps_its_prior():
    loop, potential = trained(0), torch.zeros(120, 3)
    potential[:, 1] = -torch.inf
    loop.update(e_step(loop, [clusters(0)], potential=potential))
    for factor in (loop.gaussians.unit_means, loop.gaussians.state_means, loop.gaussians.precisions):
        torch.testing.assert_close(factor.value[:, :, 1], factor.prior[:, :, 1])
    assert loop.tokens()[1] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("deviations", [7, 1e4])
def test_an_outlier_leaves_the_statistics_finite(deviations):
    loop, each = trained(0, states=3), clusters(0)
    each.values[60] = deviations * each.values.std(0)
    total = e_step(loop, [each], dtype=torch.float32)
    assert total.frames == pytest.approx(120)
    assert np.isfinite(loop.bound(total)) and total.moments.isfinite().all() and total.transitions.isfinite().all()


def test_a_long_recording_is_cut_in_its_pauses():
    level = np.where(np.arange(10_000) % 700 < 40, 40.0, 90.0)
    each = observation(np.random.default_rng(0).normal(size=(10_000, 3)), level)
    assert max(piece.stop - piece.start for piece in each.pieces) <= LONGEST_PIECE
    assert all(level[piece.start] == 40 for piece in each.pieces)
    segments = trained(0).decoder().segments(each)
    assert (segments[0, 1], segments[-1, 2]) == (0, 9999)
    assert all(after[1] == before[2] + 1 for before, after in pairwise(segments))


def test_wide_features_are_whitened_principal_components():
    random = np.random.default_rng(0)
    each = observation(random.normal(size=(500, 40)) @ random.normal(size=(40, 200)))
    loop = PhoneLoop(200, 0, 3)
    loop.initialise([each], 0)
    np.testing.assert_allclose(np.cov((each.values.double() @ loop.basis).T, bias=True), np.eye(40), atol=1e-4)


def test_time_derivatives_are_recognised():
    walks = np.random.default_rng(0).normal(size=(300, 12)).cumsum(0)
    slopes = np.gradient(walks[:, :4], axis=0)
    assert statics_among([observation(np.hstack([walks[:, :4], slopes, np.gradient(slopes, axis=0)]))]) == 4
    assert statics_among([observation(walks)]) == 0
