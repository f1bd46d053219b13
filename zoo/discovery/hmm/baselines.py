"""Trivial ways to find units, which a model has to beat. Each gives one tier for each test utterance."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.signal import find_peaks

from datamodules.annotations import Interval
from datamodules.speech import Utterance
from zoo.discovery.hmm.observations import observed

_SAMPLE, _ITERATIONS = 50_000, 20


def kmeans(
    train: Sequence[Utterance], test: Sequence[Utterance], units: int = 50, seed: int = 0
) -> list[list[Interval]]:
    """Each run of frames that are nearest to one k-means centre is a segment."""
    values = torch.cat([observed(each).values for each in train])
    deviation = values.std(0).clamp(min=1e-6)
    sample = values[np.random.default_rng(seed).permutation(len(values))[:_SAMPLE]] / deviation
    centres = sample[:units].clone()
    for _ in range(_ITERATIONS):
        nearest = torch.cdist(sample, centres).argmin(1)[:, None].expand_as(sample)
        centres.scatter_reduce_(0, nearest, sample, "mean", include_self=False)
    tiers = []
    for each in test:
        labels = torch.cdist(observed(each).values / deviation, centres).argmin(1).numpy()
        firsts = np.flatnonzero(np.diff(labels, prepend=-1))
        tiers.append(_tier(each, firsts, [f"u{label}" for label in labels[firsts]]))
    return tiers


def spectral_peaks(test: Sequence[Utterance], statics: int = 13) -> list[list[Interval]]:
    """Cut where the first `statics` features change most, in the stretches that the energy detector calls speech.

    All segments have one label, so only the boundaries and the pauses say anything.
    """
    tiers = []
    for each in test:
        observation = observed(each)
        values = np.pad(observation.values[:, :statics].numpy(), ((2, 1), (0, 0)), "edge")
        change = np.linalg.norm(values[3:] + values[2:-1] - values[1:-2] - values[:-3], axis=1)
        speech = observation.detector[:, 1].numpy() == 0
        peaks = find_peaks(change, distance=4, prominence=0.1 * np.median(change))[0]
        firsts = np.union1d(peaks[speech[peaks]], [0, *np.flatnonzero(np.diff(speech)) + 1])
        tiers.append(_tier(each, firsts, ["u" if speech[first] else "" for first in firsts]))
    return tiers


def _tier(utterance: Utterance, firsts: np.ndarray, labels: Sequence[str]) -> list[Interval]:
    edges = utterance.edges[[*firsts, -1]].tolist()
    return [Interval(edges[at], edges[at + 1], label) for at, label in enumerate(labels) if label]
