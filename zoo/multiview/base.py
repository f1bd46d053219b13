"""What the multi-view models share: embedding either view, and scoring by total correlation."""

from abc import abstractmethod

import numpy as np
import torch

from datamodules.base import Split, TaskDataModule
from datamodules.batches import Batch, RowsInput
from datamodules.errors import InputError
from datamodules.two_views import TwoViewDataModule, width
from zoo.core.module import ZooModule
from zoo.metrics.correlation import TotalCorrelation
from zoo.results.embeddings import Embedding, Embeddings

USUAL_COMPONENTS = 10
LEAST_ROWS = 10


class TwoViewModel(ZooModule):
    task = TwoViewDataModule

    @abstractmethod
    def forward(self, rows: torch.Tensor, view: int = 1) -> torch.Tensor:
        """The embedding of rows of view 1 or 2."""

    @property
    def widths(self) -> list[int]:
        return [width(view) for view in self.schema["views"]]

    def require_rows(self, data: TaskDataModule) -> None:
        if (count := len(data.examples("train"))) < LEAST_ROWS:
            raise InputError(f"{self.method} needs at least {LEAST_ROWS} rows, but the data has {count}")

    def metric(self, data: TaskDataModule, split: Split) -> TotalCorrelation:
        return TotalCorrelation(self.chosen["latent_dim"])

    def outputs(self, batch: Batch) -> tuple[torch.Tensor, ...]:
        return tuple(self(rows, view) for view, rows in enumerate(batch.fields, 1))

    def infer(self, item: RowsInput) -> Embeddings:
        values = np.concatenate([self(rows.to(self.device), item.view).float().cpu().numpy() for rows in item.chunks()])
        return Embeddings([Embedding(item.name, values, item.times, item.ids, item.origin)])

    def hub_task(self) -> str:
        return "feature-extraction"

    def example_data(self) -> str:
        return '"recordings_with_tracks/"' if self.schema["front_end"] else '("view1.csv", "view2.csv")'
