"""A benchmark's table: printed, saved, drawn and logged."""

import json
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning.pytorch.utilities import rank_zero_only

from datamodules.files import write_text
from zoo.core.trainers import PROJECT
from zoo.results.base import figure_at


@dataclass
class Row:
    """`scores` has a list for each seed, and in it each fold's scores."""

    name: str
    scores: list[list[dict[str, float]]]
    paper: float | None = None
    baseline: bool = False

    def summary(self, column: str) -> dict[str, Any]:
        """Folds are averaged first; the spread is the standard deviation over seeds."""
        seeds = [float(np.mean([fold[column] for fold in folds])) for folds in self.scores]
        return {
            "mean": float(np.mean(seeds)),
            "spread": float(np.std(seeds, ddof=1)) if seeds[1:] else None,
            "seeds": seeds,
        }


@dataclass
class Table:
    """`paper` names the published column (`heading`), and says how its data `differs` from ours, if it does."""

    name: str
    title: str
    columns: list[str]
    rows: list[Row]
    method: str
    paper: dict[str, str] | None = None

    @property
    def differs(self) -> str:
        return (self.paper or {}).get("differs", "")

    def as_json(self) -> dict[str, Any]:
        rows = [
            {"name": row.name, "baseline": row.baseline, "metrics": {name: row.summary(name) for name in self.columns}}
            | {"paper": row.paper, "data_differs_from_paper": bool(self.differs)}
            for row in self.rows
        ]
        return {"benchmark": self.name, "title": self.title, "method": self.method, "paper": self.paper, "rows": rows}

    def cells(self) -> list[list[str]]:
        lines = [["", *self.columns, *([self.paper["heading"]] if self.paper else [])]]
        for row in self.rows:
            summaries = map(row.summary, self.columns)
            ours = [f"{s['mean']:.1f}" + ("" if s["spread"] is None else f" ± {s['spread']:.1f}") for s in summaries]
            theirs = "" if row.paper is None else f"{row.paper:g}{' *' * bool(self.differs)}"
            lines.append([row.name + " (baseline)" * row.baseline, *ours, *[theirs] * bool(self.paper)])
        return lines

    def __str__(self) -> str:
        cells = self.cells()
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines = ["| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in cells]
        notes = [self.method, *([f"(*) Not comparable: {self.differs}"] if self.differs else [])]
        return "\n\n".join([self.title, "\n".join(lines), *notes])

    @rank_zero_only
    def publish(self, folder: Path, to_wandb: bool) -> None:
        write_text(folder / "table.md", f"{self}\n")
        write_text(folder / "table.json", json.dumps(self.as_json(), indent=1) + "\n")
        with figure_at(folder / "table.png", (8, 1.5 + 0.5 * len(self.rows))) as figure:
            axes, summaries = figure.subplots(), [row.summary(self.columns[0]) for row in self.rows]
            means, spreads = [s["mean"] for s in summaries], [s["spread"] or 0 for s in summaries]
            colours = ["0.7" if row.baseline else "C0" for row in self.rows]
            axes.bar_label(
                axes.barh([row.name for row in self.rows], means, xerr=spreads, color=colours), fmt="%.1f", padding=4
            )
            axes.set(xlabel=self.columns[0], xlim=(0, 1.15 * max(means)))
            axes.invert_yaxis()
            figure.suptitle(self.title, wrap=True)
        if to_wandb:
            import wandb

            with wandb.init(project=PROJECT, name=self.name, dir=folder) as run:
                header, *body = self.cells()
                means_by_name = {
                    f"{row.name}/{name}": row.summary(name)["mean"] for row in self.rows for name in self.columns
                }
                table = wandb.Table(columns=["model", *header[1:]], data=body)
                run.log({**means_by_name, "table": table, "plot": wandb.Image(str(folder / "table.png"))})


def hardware() -> str:
    if torch.cuda.is_available():
        return f"Hardware: {torch.cuda.get_device_name()}"
    return f"Hardware: {platform.machine()} CPU, {torch.get_num_threads()} thread{'s' * (torch.get_num_threads() > 1)}"
