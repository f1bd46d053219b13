"""`zoo demo`: the bundled models on the bundled samples, which are synthetic speech."""

from pathlib import Path

import numpy as np

from zoo.core.catalogue import PACKAGE
from zoo.core.loading import load

SAMPLES = PACKAGE / "samples"


def run(out: Path | None) -> None:
    print(f"The samples are synthetic speech, in {SAMPLES}")
    model = load("mlp-hillenbrand")
    before = model.predict(SAMPLES / "new")
    vowels = model.finetune(SAMPLES / "adapt").predict(SAMPLES / "new")
    print("\nmlp-hillenbrand labels the vowels of a voice unlike any it has heard,")
    print("then again after fine-tuning on two other recordings of each word:")
    print("  said  before    after")
    for old, new in zip(before, vowels, strict=True):
        print(f"  {Path(new.file).parent.name:6}{old.label} {old.probability:.2f}   {new.label} {new.probability:.2f}")

    sentence = load("dcca-xrmb").predict(SAMPLES / "sentence.flac")
    print(f"\ndcca-xrmb embeds a sentence as {sentence.shape[0]} frames of {sentence.shape[1]} numbers.")
    print("It learned them from how the tongue and lips move. The three most active, over time:")
    for number in np.argsort(np.median(np.abs(sentence.values), axis=0))[-3:]:
        print(f"  {number + 1:2}  {_sparkline(sentence[:, number])}")

    if out:
        for name, result in (("vowels", vowels), ("sentence", sentence)):
            result.save(out / f"{name}.csv")
            result.plot(out / f"{name}.png")
        print(f"\nSaved the results and plots in {out}.")
    print("\nTry your own: zoo predict dcca-xrmb recording.wav --out embedding.npy")


def _sparkline(values: np.ndarray, width: int = 70) -> str:
    means = np.array([part.mean() for part in np.array_split(values, width)])
    marks = "_.-~^"
    return "".join(marks[round(level)] for level in np.interp(means, (means.min(), means.max()), (0, len(marks) - 1)))
