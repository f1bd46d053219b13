"""The report of a linear CCA."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from zoo.results.base import Target, figure_at, save_csv

ByColumn = dict[str, np.ndarray]
_SHOWN = 10


@dataclass
class CanonicalReport:
    """One value per component in every array. `weights` and `loadings` have a dict for each view."""

    correlations: np.ndarray
    held_out: np.ndarray
    p_values: np.ndarray
    weights: tuple[ByColumn, ...]
    loadings: tuple[ByColumn, ...]

    def __str__(self) -> str:
        lines = ["component  correlation  held out  p-value  largest loadings"]
        for n, (correlation, held_out, p) in enumerate(self._components()[:_SHOWN]):
            tops = (max(view, key=lambda name: abs(view[name][n])) for view in self.loadings)
            largest = " | ".join(f"{name} {view[name][n]:+.2f}" for name, view in zip(tops, self.loadings, strict=True))
            lines.append(f"{n + 1:9}  {correlation:11.3f}  {held_out:8.3f}  {p:7.3f}  {largest}")
        more = len(self.correlations) - _SHOWN
        lines += [f"and {more} more"] * (more > 0)
        return "\n".join(
            lines + ["With so few rows for the columns, only held-out correlations mean anything."] * self._is_wide
        )

    def save(self, path: Target) -> None:
        """Write `correlations.csv`, `weights.csv`, `loadings.csv` and `correlations.png` in a folder."""
        folder, numbers = Path(path), range(1, len(self.correlations) + 1)
        components = ([n, *row] for n, row in zip(numbers, self._components(), strict=True))
        save_csv(folder / "correlations.csv", [["component", "correlation", "held_out", "p_value"], *components])
        for name, views in (("weights", self.weights), ("loadings", self.loadings)):
            rows = ([n, column, *values] for n, view in enumerate(views, 1) for column, values in view.items())
            save_csv(folder / f"{name}.csv", [["view", "column", *(f"z{n}" for n in numbers)], *rows])
        self.plot(folder / "correlations.png")

    def plot(self, path: Target | None = None) -> Figure:
        with figure_at(path) as figure:
            axes, numbers = figure.subplots(), np.arange(len(self.correlations)) + 1
            if not self._is_wide:
                axes.plot(numbers, self.correlations, "o-", label="training rows")
            axes.plot(numbers, self.held_out, "s--", label="held out")
            axes.set(xlabel="component", ylabel="canonical correlation")
            axes.locator_params(axis="x", integer=True)
            axes.legend()
        return figure

    @property
    def _is_wide(self) -> bool:
        return np.array_equal(self.correlations, self.held_out)

    def _components(self) -> np.ndarray:
        return np.column_stack([self.correlations, self.held_out, self.p_values])
