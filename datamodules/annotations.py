"""Gold intervals: Praat TextGrids, and ZeroSpeech's `.phn`, `.wrd` and `.vad` files."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from praatio import textgrid

from datamodules.errors import InputError, reading
from datamodules.files import composed, read_text

PAUSES = frozenset({"", "sp", "sil", "SIL", "SPN", "spn", "pau", "<sil>"})
_TIER_NAMES = {"phones": ("phone", "phon", "segment"), "words": ("word",)}


class Interval(NamedTuple):
    start: float
    end: float
    label: str = ""


Tiers = dict[str, list[Interval]]


def read_textgrid(path: Path) -> Tiers:
    """The tiers `phones` and `words`, where the file has them, without pauses."""
    with reading(f"{path} as a TextGrid"):
        grid = textgrid.openTextgrid(str(path), False, reportingMode="silence", duplicateNamesMode="rename")
    tiers: Tiers = {}
    for kind, stems in _TIER_NAMES.items():
        for tier in grid.tiers:
            if isinstance(tier, textgrid.IntervalTier) and any(stem in tier.name.lower() for stem in stems):
                intervals = (Interval(start, end, composed(label.strip())) for start, end, label in tier.entries)
                tiers.setdefault(kind, [interval for interval in intervals if interval.label not in PAUSES])
    return tiers


def read_intervals(path: Path, labelled: bool = True) -> dict[str, list[Interval]]:
    """Lines of `recording start end [label]`, by recording and without pauses. Unlabelled files may be CSV."""
    found = defaultdict(list)
    for number, line in enumerate(read_text(path).split("\n"), 1):
        cells = line.split() if labelled else line.replace(",", " ").split()
        if not cells or cells == ["f_id", "start", "end"]:
            continue
        try:
            interval = Interval(float(cells[1]), float(cells[2]), " ".join(cells[3:]))
            if not interval.start <= interval.end < np.inf or bool(interval.label) != labelled:
                raise ValueError(line)
        except (ValueError, IndexError):
            form = "recording start end label" if labelled else "recording start end"
            raise InputError(f"{path}: line {number} is not '{form}', with times in seconds: {line[:80]!r}") from None
        if not labelled or interval.label not in PAUSES:
            found[cells[0]].append(interval)
    return {name: sorted(intervals) for name, intervals in found.items()}


def inside(times: np.ndarray, intervals: list[Interval]) -> np.ndarray:
    """Which of the rising `times` lie in one of the intervals."""
    mask = np.zeros(len(times), bool)
    for interval in intervals:
        mask[slice(*np.searchsorted(times, interval[:2]))] = True
    return mask
