"""What a classifier predicts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from zoo.results.base import Result


class Label(NamedTuple):
    file: str
    label: str
    probability: float


@dataclass
class Posteriors:
    """One input's class probabilities, for each frame of a recording (with `times` and `weights`) or table row."""

    origin: str
    classes: list[str]
    values: np.ndarray
    times: np.ndarray | None = None
    weights: np.ndarray | None = None
    ids: list[str] | None = None

    def tokens(self) -> tuple[Sequence[str], np.ndarray]:
        """The names and probabilities of what gets a label: the whole recording, or each row of the table."""
        if self.weights is None:
            return self.ids or [str(row + 1) for row in range(len(self.values))], self.values
        return [self.origin], np.average(self.values, axis=0, weights=self.weights)[None]

    def best(self, values: np.ndarray) -> Iterator[tuple[str, float]]:
        return zip(map(self.classes.__getitem__, values.argmax(1)), values.max(1).tolist(), strict=True)


class Labels(Result[Posteriors]):
    """A sequence of `(file, label, probability)`, one for each recording or table row."""

    @property
    def classes(self) -> list[str]:
        return self.items[0].classes

    @property
    def labels(self) -> list[str]:
        return [each.label for each in self]

    @property
    def probabilities(self) -> np.ndarray:
        """A row for each recording or table row, and a column for each of `classes`."""
        return np.concatenate([item.tokens()[1] for item in self.items])

    @property
    def frames(self) -> "FrameLabels":
        return FrameLabels(self.items)

    def __iter__(self) -> Iterator[Label]:
        for item in self.items:
            names, values = item.tokens()
            yield from (Label(name, *best) for name, best in zip(names, item.best(values), strict=True))

    def __len__(self) -> int:
        return len(self.probabilities)

    def __getitem__(self, index: int) -> Label:
        return list(self)[index]

    def __repr__(self) -> str:
        return f"Labels({self.labels[:10]}{', ...' * (len(self) > 10)})"

    def rows(self) -> Iterator[Sequence[Any]]:
        yield Label._fields
        yield from ((file, label, round(probability, 4)) for file, label, probability in self)

    def draw(self, figure: Figure) -> None:
        """The first input's probabilities, frame by frame or row by row."""
        item, axes = self.items[0], figure.subplots()
        extent = (0, len(item.values) if item.times is None else item.times[-1], len(item.classes) - 0.5, -0.5)
        shown = item.values.T if item.weights is None else item.values.T * (item.weights > 0)
        image = axes.imshow(shown, "Greys", aspect="auto", vmin=0, vmax=1, extent=extent, interpolation="none")
        axes.set_yticks(range(len(item.classes)), item.classes)
        axes.set(title=item.origin, xlabel="row" if item.times is None else "time (s)")
        figure.colorbar(image, label="probability")


class FrameLabels(Result[Posteriors]):
    """The label of every frame, and whether the frame seems to be speech."""

    def rows(self) -> Iterator[Sequence[Any]]:
        if self.items[0].times is None:
            yield from Labels(self.items).rows()
            return
        yield "file", "time", "speech", "label", "probability"
        for item in self.items:
            assert item.times is not None and item.weights is not None
            for time, weight, (label, probability) in zip(
                item.times, item.weights, item.best(item.values), strict=True
            ):
                yield item.origin, round(time, 4), int(weight > 0), label, round(probability, 4)

    def draw(self, figure: Figure) -> None:
        Labels(self.items).draw(figure)
