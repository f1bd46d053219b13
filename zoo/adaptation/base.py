"""What the classifiers share: labelling recordings or rows, and scoring by error."""

from abc import abstractmethod

import numpy as np
import torch

from datamodules.base import Split, TaskDataModule
from datamodules.batches import Batch, RowsInput
from datamodules.classification import ClassificationDataModule
from zoo.core.module import ZooModule
from zoo.metrics.classification import ClassificationErrors
from zoo.results.labels import Labels, Posteriors


class Classifier(ZooModule):
    task = ClassificationDataModule

    @abstractmethod
    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        """A logit for each of `labels`."""

    @property
    def labels(self) -> list[str]:
        return list(self.schema["labels"])

    def metric(self, data: TaskDataModule, split: Split) -> ClassificationErrors:
        assert isinstance(data, ClassificationDataModule)
        return ClassificationErrors(data.tokens(split), len(self.labels))

    def outputs(self, batch: Batch) -> tuple[torch.Tensor, ...]:
        return self(batch.fields[0]), *batch.fields[1:]

    def infer(self, item: RowsInput) -> Labels:
        values = np.concatenate([self(rows.to(self.device)).float().softmax(1).cpu().numpy() for rows in item.chunks()])
        return Labels([Posteriors(item.origin, self.labels, values, item.times, item.weights, item.ids)])

    def hub_task(self) -> str:
        return "audio-classification" if self.schema["front_end"] else "tabular-classification"

    def example_data(self) -> str:
        return '"folder_per_label/"' if self.schema["front_end"] else '"labelled.csv"'
