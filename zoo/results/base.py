"""What all results share: joining the parts from several inputs, CSV and figures."""

import csv
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from string import digits
from typing import Any, Generic, Protocol, Self, TextIO, TypeVar

from matplotlib import rc_context
from matplotlib.figure import Figure

from datamodules.errors import InputError
from datamodules.files import atomic

Item = TypeVar("Item")
Target = str | os.PathLike[str]
_FORMULA = re.compile(r"[=+\-@\t\r](?!$|[\d.]+$)")


class Savable(Protocol):
    def save(self, path: Target) -> None: ...


@dataclass(repr=False)
class Result(ABC, Generic[Item]):
    """The predictions for some inputs, one item each."""

    items: list[Item]

    @abstractmethod
    def rows(self) -> Iterable[Sequence[Any]]:
        """The result as a table, header first."""

    @abstractmethod
    def draw(self, figure: Figure) -> None: ...

    def save(self, path: Target) -> None:
        if Path(path).suffix.lower() != ".csv":
            raise InputError(f"{path}: this result is saved as a .csv file")
        target = Path(path).expanduser()
        self.spare_inputs(target)
        if target.is_file():
            with target.open(encoding="utf-8", errors="replace") as file:
                theirs, ours = file.readline(1 << 20).strip().split(",")[-1], str(next(iter(self.rows()))[-1])
            if theirs and theirs.rstrip(digits) != ours.rstrip(digits):
                raise InputError(f"{target}: exists and is not an earlier result; choose another name, or delete it")
        save_csv(target, self.rows())

    def spare_inputs(self, target: Path) -> None:
        """Refuse to write over a file that an item, by its `origin`, was predicted from."""
        if target.exists() and target.resolve() in self._origins:
            raise InputError(f"{target}: is an input; choose another place for the output")

    @cached_property
    def _origins(self) -> set[Path]:
        return {Path(getattr(item, "origin", "")).expanduser().resolve() for item in self.items}

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """A result is on no device. Saying so stops Lightning from copying it and walking through its items."""
        return self

    def write(self, stream: TextIO) -> None:
        write_csv(stream, self.rows())

    def plot(self, path: Target | None = None) -> Figure:
        """A matplotlib figure, also saved if `path` is given."""
        with figure_at(path) as figure:
            self.draw(figure)
        return figure


class PartialResult(InputError):
    """Some inputs failed. `result` holds the predictions for the others, and `errors` each failure."""

    def __init__(self, result: Result, errors: list[InputError]) -> None:
        super().__init__("\n".join(map(str, errors)))
        self.result, self.errors = result, errors


def joined(parts: Sequence[Result | InputError]) -> Result:
    errors = [part for part in parts if isinstance(part, InputError)]
    results = [part for part in parts if isinstance(part, Result)]
    if not results:
        raise errors[0] if len(errors) == 1 else InputError("\n".join(map(str, errors)))
    whole = type(results[0])(list(chain.from_iterable(result.items for result in results)))
    if errors:
        raise PartialResult(whole, errors)
    return whole


def write_csv(stream: TextIO, rows: Iterable[Sequence[Any]], delimiter: str = ",") -> None:
    """A text cell that a spreadsheet would run as a formula gets an apostrophe, which keeps it text."""
    safe = ([f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows)
    csv.writer(stream, delimiter=delimiter, lineterminator="\n").writerows(safe)


def save_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    with atomic(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, rows)


@contextmanager
def figure_at(path: Target | None, size: tuple[float, float] = (8, 4)) -> Iterator[Figure]:
    with rc_context({"text.parse_math": False}):
        figure = Figure(size, layout="constrained")
        yield figure
        if path is not None:
            if Path(path).suffix.lower() not in (".png", ".pdf", ".svg"):
                raise InputError(f"{path}: a plot is saved as .png, .pdf or .svg")
            with atomic(Path(path)) as scratch:
                figure.savefig(scratch, dpi=120)
