"""Sentences of synthetic vowels between pauses, with their gold TextGrids."""

from pathlib import Path

import numpy as np
from generated import vowel, write, write_textgrid

LABELS = ("IY", "AE", "UW", "AO")


def sentence(seed=0, size=1.0, vowels=10):
    """The samples, and the phones' intervals. No vowel follows itself."""
    random = np.random.default_rng(seed)
    labels = [LABELS[place] for place in np.cumsum(random.integers(1, len(LABELS), vowels)) % len(LABELS)]
    lengths = random.integers(10, 19, vowels) / 100
    parts = [vowel(label, length, size=size) for label, length in zip(labels, lengths, strict=True)]
    samples = np.concatenate([np.zeros(4800), *parts, np.zeros(4800)])
    edges = np.round(0.3 + np.cumsum([0, *lengths]), 2).tolist()
    return samples + 1e-3 * random.normal(size=len(samples)), list(zip(edges, edges[1:], labels, strict=False))


def sentence_folder(folder, count=7, size=1.0, seed=0):
    for number in range(count):
        samples, phones = sentence(seed + number, size)
        path = write(Path(folder, f"{number}.wav"), samples)
        write_textgrid(path.with_suffix(".TextGrid"), {"phones": phones}, len(samples) / 16000)
    return Path(folder)
