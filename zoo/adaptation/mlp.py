"""A frame classifier with regularized adaptation."""

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, pad

from datamodules.base import Schema, TaskDataModule
from datamodules.batches import Batch
from zoo.adaptation.base import Classifier
from zoo.core.hooks import Scores
from zoo.core.layers import Input
from zoo.core.network import Network
from zoo.core.peers import Draws

_OFFSET = 0.5
_REPLAY = 0.5  # The weight of an absent class in fine-tuning, against 1 for a class in the new data.


class MLP(Classifier, Network):
    """A multi-layer perceptron that labels windows of frames, and adapts to a speaker by regularisation toward
    its old weights (Li and Bilmes 2006).

    Fine-tuning adds two steps to the paper's method, both from the mean input of each class, which the model
    keeps. It first removes the shift that the new data's classes have in common. And so as not to forget
    classes that the new data lacks, it rehearses them: new frames are moved to their means.

    Args:
        hidden: The widths of the hidden layers.
        noise: Of the inputs in training, in standard deviations; by default 0.7 for audio and 0.1 for tables.
        batch_size: Over all processes; by default 128, rising to 1,024 on much data.
        learning_rate: AdamW's, at its highest.
        weight_decay: AdamW's, for a new model.
        strength: In fine-tuning, the pull toward the old weights; by default, chosen on held-out new tokens.
        seed: For the first weights, the batches and the noise.
    """

    method = "mlp"
    architecture = ("hidden",)
    ranges: ClassVar = Network.ranges | {"hidden": (1, 65536), "noise": (0.0, 10.0)}
    strengths = (0.1, 0.01, 0.001)
    class_means: torch.Tensor

    def __init__(
        self,
        hidden: Sequence[int] = (256,),
        noise: float | None = None,
        batch_size: int | None = None,
        learning_rate: float = 3e-3,
        weight_decay: float = 0.01,
        strength: float | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()

    def build(self) -> None:
        self.input = Input(self.schema["view"])
        widths = [self.input.width, *self.hparams["hidden"]]
        self.body = nn.Sequential(
            *(part for a, b in pairwise(widths) for part in (nn.Linear(a, b), nn.ReLU(inplace=True)))
        )
        self.head = nn.Linear(widths[-1], len(self.labels))
        self.register_buffer("class_means", torch.zeros(len(self.labels), self.input.width))

    def extend(self, schema: Schema) -> None:
        """New classes start as the average of the old ones."""
        added = len(schema["labels"]) - len(self.labels)
        for parameter in self.head.parameters():
            parameter.data = torch.cat([parameter, parameter.mean(0).expand(added, *parameter.shape[1:])]).detach()
            parameter.grad = None
        self.head.out_features += added
        self.class_means = pad(self.class_means, (0, 0, 0, added))
        self.run["new_classes"] = added

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return self.head(self.body(self._standardised(rows)))

    def begin(self, data: TaskDataModule, index: np.ndarray) -> None:
        if not self.run["tuning"]:
            first = data.examples("train").fields[0].take(index[:1])[0]
            self.input.measure((batch.fields[0] for batch in data.batches(index)), first, self.peers)
        sums = self.input.mean.new_zeros(len(self.labels), self.input.width + 1)
        for batch in data.batches(index):
            rows, classes, *_ = batch.to(self.device).fields
            sums.index_add_(0, classes, pad(self.input(rows, sums.dtype), (0, 1), value=1))
        sums = self.peers.sum(sums)
        present, means = sums[:, -1] > 0, sums[:, :-1] / sums[:, -1:]
        if self.run["tuning"]:
            known = len(present) - self.run.get("new_classes", 0)
            shift = _common_shift((means - self.class_means)[:known][present[:known]])
            self.input.mean += shift * self.input.scale
            means -= shift
            self.run["absent"] = (~present[:known]).nonzero()[:, 0]
        self.class_means[present] = means[present].to(self.class_means)

    def loss(self, batch: Batch) -> torch.Tensor:
        draws, classes = Draws(batch), batch.fields[1]
        noise = self.hparams["noise"] if self.hparams["noise"] is not None else 0.7 if self.input.statics else 0.1
        rows = self.input.perturb(
            self._standardised(batch.fields[0]), draws, noise, 0 if self.run["tuning"] else _OFFSET
        )
        total = cross_entropy(self.head(self.body(rows)), classes, reduction="sum")
        if len(absent := self.run.get("absent", ())):
            rehearsed = draws.choice(absent.to(self.device))
            moved = rows - self.class_means[classes] + self.class_means[rehearsed]
            weight = _REPLAY * len(absent) / (len(self.labels) - len(absent))
            total = total + weight * cross_entropy(self.head(self.body(moved)), rehearsed, reduction="sum")
        return self.peers.sum(total) / batch.total

    def merit(self, scores: Scores) -> float:
        return -scores["log_loss"]

    def _standardised(self, rows: torch.Tensor) -> torch.Tensor:
        return self.input(rows, self.head.weight.dtype)


def _common_shift(moves: torch.Tensor) -> torch.Tensor:
    """The mean of the classes' moves, shrunk toward zero as far as they disagree (James and Stein)."""
    if len(moves) < 2:
        return moves.new_zeros(moves.shape[1])
    mean = moves.mean(0)
    return mean * (1 - moves.var(0).sum() / len(moves) / mean.square().sum().clamp(min=1e-12)).clamp(min=0)
