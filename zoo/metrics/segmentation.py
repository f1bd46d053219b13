"""Scores of a word segmentation of text, as the wordseg toolkit defines them."""

from collections.abc import Sequence
from hashlib import blake2b
from itertools import accumulate, pairwise

import torch
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

Segmentation = Sequence[Sequence[Sequence[str]]]  # Utterances, of words, of units.
_KINDS = ("token", "boundary", "inner_boundary")


class SegmentationScores(Metric):
    """Precision, recall and F, in percent, of word tokens, word types and boundaries.

    A token is right if both its edges are. `boundary` counts each utterance's two edges, and `inner_boundary` does
    not. A ratio with nothing to count is undefined; it is reported as 100 if neither side has any, and otherwise 0.
    """

    full_state_update = False
    counts: torch.Tensor
    found_types: list[torch.Tensor]
    gold_types: list[torch.Tensor]

    def __init__(self) -> None:
        super().__init__()
        self.add_state("counts", torch.zeros(len(_KINDS), 3, dtype=torch.int64), dist_reduce_fx="sum")
        self.add_state("found_types", [], dist_reduce_fx="cat")
        self.add_state("gold_types", [], dist_reduce_fx="cat")

    def update(self, found: Segmentation, gold: Segmentation) -> None:
        pairs = [zip(_parts(ours), _parts(theirs), strict=True) for ours, theirs in zip(found, gold, strict=True)]
        counts = [[(len(ours & theirs), len(ours), len(theirs)) for ours, theirs in kinds] for kinds in pairs]
        self.counts += torch.tensor(counts).to(self.counts).reshape(-1, *self.counts.shape).sum(0)
        self.found_types.append(_types(found).to(self.device))
        self.gold_types.append(_types(gold).to(self.device))

    def compute(self) -> dict[str, torch.Tensor]:
        ours, theirs = (set(dim_zero_cat(types).tolist()) for types in (self.found_types, self.gold_types))
        counts = dict(zip(_KINDS, self.counts.tolist(), strict=True), type=[len(ours & theirs), len(ours), len(theirs)])
        scores = {}
        for kind, (hits, found, gold) in counts.items():
            for name, total in {"f": (found + gold) / 2, "precision": found, "recall": gold}.items():
                value = 100 * hits / total if total else 100 * (found == gold)
                scores[f"{kind}_{name}"] = torch.tensor(value, dtype=torch.float64)
        return scores


def _parts(words: Sequence[Sequence[str]]) -> tuple[set, set, set]:
    edges = [0, *accumulate(map(len, words))] if words else []
    return set(pairwise(edges)), set(edges), set(edges[1:-1])


def _types(utterances: Segmentation) -> torch.Tensor:
    """A 64-bit hash of each distinct spelling, since processes exchange only tensors."""
    spellings = {"".join(word) for words in utterances for word in words}
    hashes = (blake2b(spelling.encode(errors="surrogatepass"), digest_size=8).digest() for spelling in spellings)
    return torch.tensor([int.from_bytes(digest, signed=True) for digest in hashes], dtype=torch.int64)
