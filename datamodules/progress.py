"""Progress on stderr, shown only to a person at a terminal."""

import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich import progress
from rich.console import Console

T = TypeVar("T")


def track(items: Sequence[T], description: str) -> Iterable[T]:
    if len(items) < 2 or not sys.stderr.isatty():
        return items
    return progress.track(items, description, console=Console(stderr=True), transient=True)
