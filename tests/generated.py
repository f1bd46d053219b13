"""Small corpora made from formulas, in the layouts of real ones."""

from pathlib import Path

import numpy as np
import scipy.linalg
import soundfile
from praatio import textgrid

FORMANTS = {
    **{"IY": (300, 2300), "AE": (700, 1700), "UW": (330, 900), "AO": (600, 950)},
    **{"EH": (560, 1850), "AH": (640, 1200), "IH": (420, 2000), "OW": (480, 900), "EY": (460, 2150)},
}
R = np.array([0.9, 0.6, 0.3])


def hadamard():
    h = scipy.linalg.hadamard(128).astype(float)
    return h[:, 1:4], h[:, 1:4] * R + h[:, 4:7] * np.sqrt(1 - R**2)


def nonlinear(rows, seed=0):
    random, mixing = np.random.default_rng(seed), np.random.default_rng(99)
    z = random.normal(size=(rows, 3))
    x, y = z @ mixing.normal(size=(3, 8)), np.abs(z @ mixing.normal(size=(3, 6))) + z[:, :1]
    return x + 0.3 * random.normal(size=x.shape), y + 0.3 * random.normal(size=y.shape)


def vowel(label, seconds=0.2, rate=16000, seed=0, size=1.0):
    """Harmonics under two formants: the same signal at every rate."""
    random = np.random.default_rng(seed)
    times, pitch = np.arange(round(seconds * rate)) / rate, random.uniform(100, 140)
    harmonics = pitch * np.arange(1, int(min(7000, 0.45 * rate) / pitch))
    formants = np.array(FORMANTS[label]) * size * random.uniform(0.96, 1.04, 2)
    gains = (1 / (1 + ((harmonics[:, None] - formants) / 90) ** 2)).sum(1) + 0.02
    return 0.1 * gains @ np.sin(2 * np.pi * harmonics[:, None] * times + np.arange(len(gains))[:, None] ** 2)


def write(path, samples, rate=16000, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options)
    return Path(path)


def vowel_folder(folder, labels=("IY", "AE", "UW"), tokens=6, size=1.0, seed=0):
    for label in labels:
        for token in range(tokens):
            write(Path(folder, label, f"{token}.wav"), vowel(label, seed=seed + token, size=size))
    return Path(folder)


def write_textgrid(path, tiers, end, **options):
    grid = textgrid.Textgrid()
    for name, entries in tiers.items():
        grid.addTier(textgrid.IntervalTier(name, entries, 0, end))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    grid.save(str(path), options.get("format", "long_textgrid"), includeBlankSpaces=True)


def xrmb(folder, speakers=("JW11", "JW12"), records=6):
    """Each record says nine vowels between pauses, and the pellets follow the formants."""
    random, mixing = np.random.default_rng(0), np.random.default_rng(1).normal(size=(2, 16))
    for number, speaker in enumerate(speakers):
        for record in range(records):
            labels, stem = random.permutation(list(FORMANTS)), Path(folder, speaker, f"tp{record + 1:03}")
            parts = [vowel(label, 0.15, 22050, random.integers(999), 1 + number / 20) for label in labels]
            audio = np.concatenate([np.zeros(4410), *parts, np.zeros(4410)])
            write(stem.with_suffix(".wav"), audio + 1e-4 * random.normal(size=len(audio)), 22050)
            times = np.arange(0, 2_000_000, 6866)
            targets = np.log([FORMANTS[label] for label in labels]) @ mixing * 9000
            middles = 275_000 + 150_000 * np.arange(9)
            pellets = np.column_stack([np.interp(times, middles, column) for column in targets.T])
            pellets += 200 * random.normal(size=pellets.shape)
            pellets[:5] = 1_000_000
            if (number, record) == (0, 0):
                pellets[:, 14:] = 1_000_000
            np.savetxt(stem.with_suffix(".txy"), np.column_stack([times, pellets]), "%d", "\t")
            edges = 0.2 + 0.15 * np.arange(10)
            phones = [(0, 0.2, "sp"), *zip(edges[:-1], edges[1:], (f"{label}1" for label in labels), strict=True)]
            write_textgrid(stem.with_suffix(".TextGrid"), {"phone": phones}, 1.75)
    return Path(folder)


def sentences(count, seed=0):
    """Lines of words from a made-up language of twelve, which `seed` picks."""
    random = np.random.default_rng(seed)
    syllables = [consonant + vowel for consonant in "ptkmnsl" for vowel in "aiu"]
    words = ["".join(random.choice(syllables, random.integers(2, 4))) for _ in range(12)]
    return [" ".join(random.choice(words, random.integers(1, 6))) for _ in range(count)]


def spoken_sentences(folder, count, size=1.0):
    """Recordings of four words, each a quiet vowel and then a loud one, with their TextGrids."""
    random, words = np.random.default_rng(0), [("UW", "AE"), ("IY", "AO"), ("UW", "EH"), ("IY", "AH")]
    for number in range(count):
        said = [words[n] for n in random.integers(4, size=6)]
        labels, edges = [label for word in said for label in word], 0.2 + 0.1 * np.arange(13)
        parts = [vowel(label, 0.1, seed=1, size=size) * (0.3, 1)[n % 2] for n, label in enumerate(labels)]
        audio = np.concatenate([np.zeros(3200), *parts, np.zeros(3200)])
        write(Path(folder, f"{number}.wav"), audio + 3e-4 * random.normal(size=len(audio)))
        tiers = {
            "phones": list(zip(edges[:-1], edges[1:], labels, strict=True)),
            "words": list(zip(edges[:-2:2], edges[2::2], map("".join, said), strict=True)),
        }
        write_textgrid(Path(folder, f"{number}.TextGrid"), tiers, 1.6)
    return Path(folder)
