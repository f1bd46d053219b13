"""`zoo demo`: the bundled models on the bundled samples, which are synthetic speech."""

import logging
from pathlib import Path

import numpy as np

from zoo.core.catalogue import PACKAGE
from zoo.core.loading import load

log = logging.getLogger(__name__)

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

    log.info("\nThe first use of the next models compiles their code, which takes up to a minute.")
    lines = ["yuwanttusiD6bUk", "lUkD*z6b7wIThIzh&t"]
    print("\nadaptor-grammar-brent finds the words in phonemes (one character each), having never seen a space:")
    for line, words in zip(lines, load("adaptor-grammar-brent").predict(lines), strict=True):
        print(f"  {line:22}{words}")

    print("\nHaving heard only untranscribed Mboshi, two models cut up the sentence:")
    found = {}
    for name, tier in (("dphmm-mboshi", "units"), ("lexicon-mboshi", "words")):
        found[name] = load(name).predict(SAMPLES / "sentence.flac")
        intervals = found[name].items[0].tiers[tier]
        first = ", ".join(f"{label} from {start:.2f} s" for start, _, label in intervals[:3])
        print(f"  {name} finds {len(intervals)} {tier}: {first}, ...")

    if out:
        found["lexicon-mboshi"].save(out / "lexicon")
        for name, result in (("vowels", vowels), ("sentence", sentence)):
            result.save(out / f"{name}.csv")
            result.plot(out / f"{name}.png")
        print(f"\nSaved the results and plots in {out}.")
    print("\nTry your own: zoo predict dcca-xrmb recording.wav --out embedding.npy")


def _sparkline(values: np.ndarray, width: int = 70) -> str:
    means = np.array([part.mean() for part in np.array_split(values, width)])
    marks = "_.-~^"
    return "".join(marks[round(level)] for level in np.interp(means, (means.min(), means.max()), (0, len(marks) - 1)))
