"""Deep canonical correlation analysis."""

import logging
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from datamodules.base import Schema, TaskDataModule
from datamodules.batches import Batch, Plan
from datamodules.errors import InputError
from zoo.core.hooks import Scores
from zoo.core.network import Network
from zoo.core.peers import Draws, Peers
from zoo.multiview import algebra
from zoo.multiview.base import USUAL_COMPONENTS, TwoViewModel
from zoo.multiview.encoders import Alignment, Encoder, joint_covariance

log = logging.getLogger(__name__)

_ALIGNMENT_ROWS = 10_000
_PRIOR_ROWS = 20  # In fine-tuning, the old alignment counts as this many rows for each component.
_OFFSET, _WARP = 0.5, 0.4


def dcca_loss(first: torch.Tensor, second: torch.Tensor, peers: Peers | None = None) -> torch.Tensor:
    """Minus the sum of the canonical correlations between two batches of codes."""
    covariance = joint_covariance([(first, second)], peers or Peers())[1]
    return -algebra.total_correlation(covariance, first.shape[1])


class DCCA(TwoViewModel, Network):
    """Deep canonical correlation analysis (Andrew, Arora, Bilmes and Livescu 2013): a network for each view,
    trained to maximise the sum of the canonical correlations between their outputs.

    A linear CCA of the training outputs is part of the model. In fine-tuning on recordings whose tracks have
    other columns, the acoustic network is kept and view 2 gets a new one.

    Args:
        latent_dim: Components; by default 10, or the narrower view's columns if those are fewer.
        hidden: The widths of each network's hidden layers; by default, chosen from the size of the data.
        noise: Of the inputs in training, in standard deviations; by default, chosen likewise.
        batch_size: Over all processes. The loss needs many times `latent_dim`.
        learning_rate: AdamW's, at its highest.
        weight_decay: AdamW's, for a new model.
        strength: In fine-tuning, the pull toward the old weights; by default, chosen on held-out new data.
        seed: For the first weights, the batches and the noise.
    """

    method = "dcca"
    architecture = ("latent_dim", "hidden")
    ranges: ClassVar = Network.ranges | {"latent_dim": (1, 4096), "hidden": (1, 65536), "noise": (0.0, 10.0)}
    strengths = (1.0, 0.1, 0.01)
    tuning_rate = 0.3

    def __init__(
        self,
        latent_dim: int | None = None,
        hidden: Sequence[int] | None = None,
        noise: float | None = None,
        batch_size: int = 1000,
        learning_rate: float = 5e-3,
        weight_decay: float = 0.1,
        strength: float | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()

    def choose(self, data: TaskDataModule) -> None:
        size = self.hparams["latent_dim"] or min(USUAL_COMPONENTS, *self.widths)
        many = len(data.examples("train")) > 5000
        usual = [max(256, min(384, 8 * size))] * 3 if many else [max(128, 4 * size)] * 2
        self.chosen |= {
            "latent_dim": size,
            "hidden": usual if self.hparams["hidden"] is None else self.hparams["hidden"],
        }

    def build(self) -> None:
        self.encoders = nn.ModuleList(self._new_encoder(view) for view in self.schema["views"])
        self.alignment = Alignment(self.chosen["latent_dim"])

    def extend(self, schema: Schema) -> None:
        log.info("The tracks have other columns than the model's, so view 2 gets a new network.")
        self.encoders[1] = self._new_encoder(schema["views"][1]).to(self.device)

    def is_new(self, parameter: str) -> bool:
        return "extended" in self.run and parameter.startswith("encoders.1.")

    def forward(self, rows: torch.Tensor, view: int = 1) -> torch.Tensor:
        return self.alignment(self._code(rows, view), view)

    def plan(self, data: TaskDataModule) -> Plan:
        self.require_rows(data)
        plan, examples = super().plan(data), data.examples("train")
        rows = min(plan.size, len(examples.split(0, plan.parts or 3)[0]))
        if rows <= self.chosen["latent_dim"]:
            cause = "raise batch_size" if rows == plan.size else "the data has no more after holding some out"
            raise InputError(f"{self.chosen['latent_dim']} components need a batch of more rows than {rows}: {cause}")
        return plan

    def begin(self, data: TaskDataModule, index: np.ndarray) -> None:
        for place, encoder in enumerate(self._encoders):
            if not self.run["tuning"] or self.is_new(f"encoders.{place}."):
                rows = (batch.fields[place] for batch in data.batches(index))
                encoder.input.measure(rows, data.examples("train").fields[place].take(index[:1])[0], self.peers)
        if self.run["tuning"] and "extended" not in self.run:
            self.run["old_codes"] = (self.alignment.mean.flatten().clone(), self.alignment.covariance.clone())

    def loss(self, batch: Batch) -> torch.Tensor:
        draws, codes = Draws(batch), []
        for encoder, rows in zip(self._encoders, batch.fields, strict=True):
            perturbed = encoder.input.perturb(encoder.standardised(rows), draws, self._noise, _OFFSET, _WARP)
            codes.append(encoder(perturbed, self.peers))
        return dcca_loss(codes[0], codes[1], self.peers)

    def calibrate(self, data: TaskDataModule, index: np.ndarray) -> None:
        batches = (batch.to(self.device) for batch in data.batches(index[:: -(-len(index) // _ALIGNMENT_ROWS)]))
        codes = ([self._code(rows, view) for view, rows in enumerate(batch.fields, 1)] for batch in batches)
        statistics = joint_covariance(codes, self.peers)
        if "old_codes" in self.run:
            share = 1 / (1 + len(index) / (_PRIOR_ROWS * self.chosen["latent_dim"]))
            mean, covariance = (
                new.lerp(old.to(new), share) for new, old in zip(statistics, self.run["old_codes"], strict=True)
            )
            statistics = mean, covariance
        self.alignment.solve(*statistics)

    def merit(self, scores: Scores) -> float:
        return scores["total_correlation"] / self.chosen["latent_dim"]

    @property
    def _encoders(self) -> list[Encoder]:
        return [encoder for encoder in self.encoders if isinstance(encoder, Encoder)]

    @property
    def _noise(self) -> float:
        if self.hparams["noise"] is not None:
            return self.hparams["noise"]
        return 0.0 if self.schema["front_end"] else min(0.5, 12 / self.run["examples"] ** 0.5)

    def _new_encoder(self, view: Schema) -> Encoder:
        return Encoder(view, self.chosen["hidden"], self.chosen["latent_dim"])

    def _code(self, rows: torch.Tensor, view: int) -> torch.Tensor:
        encoder = self._encoders[view - 1]
        return encoder(encoder.standardised(rows), self.peers)
