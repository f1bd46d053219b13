"""The Brent corpus with made-up pronunciation variation, on which a noisy channel can be tested."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from datamodules.base import Split
from datamodules.corpora.brent import BrentDataModule, Part
from datamodules.errors import InputError
from datamodules.text import Lines

_COMMONEST = 0.004  # No frequent rule meets more than this share of all phonemes, so that there are many rules.

Context = tuple[int, str, str]  # The side (-1 or 1), the neighbour there, and the phoneme.
Rules = Literal["everywhere", "frequent"]


class EditedBrentDataModule(BrentDataModule):
    """Brent after random rules. A rule substitutes, deletes or adds to one phoneme beside one neighbour, on its
    left or right, which may be in another word. Half of the rules substitute. No word vanishes.

    Args:
        root: The folder with `br-phono.txt`.
        train: The lines to train on.
        test: The lines to score.
        edits: The share of phonemes that are edited; with 0, the corpus is unchanged.
        rules: `everywhere`: each context has a rule, which seldom applies. `frequent`: some have one, which applies
            half of the time, so that a variant is as common as its word.
        draw: Which random rules and edits.
    """

    def __init__(
        self,
        root: Path | None = None,
        train: Part = "all",
        test: Part = "all",
        edits: float = 0.1,
        rules: Rules = "everywhere",
        draw: int = 0,
    ) -> None:
        super().__init__(root, train, test)
        if not 0 <= edits <= 0.2 or draw < 0:
            raise InputError(f"edits is from 0 to 0.2 and draw is 0 or more, not {edits} and {draw}")
        self.edits, self.rules, self.draw = edits, rules, draw

    def sources(self, split: Split) -> Sequence[Lines]:
        (clean,) = BrentDataModule(self.root).sources(split)
        return [Lines(edited(clean.lines, self.edits, self.rules, self.draw)[self.parts[split]])]


def edited(lines: Sequence[str], share: float, kind: Rules, draw: int) -> list[str]:
    random = np.random.default_rng(draw)
    contexts = [_contexts(line.replace(" ", "")) for line in lines]
    counts = Counter(context for line in contexts for both in line for context in both)
    symbols = sorted({phoneme for _, _, phoneme in counts})
    chosen, chance = (sorted(counts), share / 2) if kind == "everywhere" else (_some(counts, share, random), 0.5)
    rules = {}
    for context in chosen:
        other = str(random.choice([symbol for symbol in symbols if symbol != context[2]] or symbols))
        rules[context] = (other, other, "", context[2] + other)[random.integers(4)]

    def said(both: tuple[Context, Context]) -> str:
        side = int(random.random() / chance) if chance else 2
        return rules.get(both[side], both[0][2]) if side < 2 else both[0][2]

    return [
        " ".join("".join(said(next(around)) for _ in word) or word for word in line.split())
        for line, around in zip(lines, map(iter, contexts), strict=True)
    ]


def _contexts(phonemes: str) -> list[tuple[Context, Context]]:
    padded = f" {phonemes} "
    return [((-1, padded[n], phoneme), (1, padded[n + 2], phoneme)) for n, phoneme in enumerate(phonemes)]


def _some(counts: Counter[Context], share: float, random: np.random.Generator) -> list[Context]:
    """Random contexts that together meet twice `share` of the phonemes."""
    phonemes = counts.total() / 2
    contexts = [context for context in sorted(counts) if counts[context] <= max(2, _COMMONEST * phonemes)]
    shuffled = [contexts[n] for n in random.permutation(len(contexts))]
    return shuffled[: np.searchsorted(np.cumsum([counts[context] for context in shuffled]), 2 * share * phonemes)]
