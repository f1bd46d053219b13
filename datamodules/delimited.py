"""CSV and its relatives as people save them: any common separator, a title, a header or none, decimal commas."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import pandas as pd

from datamodules.errors import InputError, reading

_SAMPLE_LINES = 200
_MISSING = ["", "NA", "N/A", "#N/A", "NaN", "nan", "NULL"]
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+]?(nan|inf)|na|n/a", re.IGNORECASE)
_COMMA_NUMBER = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_delimited(
    path: Path, header: bool | None = None, is_text: Callable[[str], bool] = lambda name: False
) -> pd.DataFrame:
    """Read a text table. Columns are named by the header, or else numbered from 0.

    Empty rows are dropped; `attrs["gaps"]` says where those that had separators lay between the others.

    Args:
        header: Whether the first row holds names; by default, decided from its cells.
        is_text: By its name, whether to keep a column as typed, so that the label `007` or `NA` survives.
    """
    with reading(path):
        with path.open(encoding="utf-8-sig") as file:
            lines = [line.removeprefix("# ") for line in islice(file, _SAMPLE_LINES)]  # As numpy writes a header.
        separator = max(("\t", ";", ",", " "), key=lambda candidate: _fit(lines, candidate))
        rows = _without_title(_rows(lines, separator))
        if not rows:
            raise InputError(f"{path}: the table is empty")
        cells = [row for _, row in rows]
        if header is None:
            header = _starts_with_header(cells, is_text)
        if header and len(rows) == 1:
            raise InputError(f"{path}: the table has a header but no rows")
        names = cells[0] if header else []
        if header and all(len(row) == len(names) + 1 and row[-1] for row in cells[1:]):
            names = ["", *names]  # R leaves the row names' column out of the header.
        typed = {index: str for index, name in enumerate(names) if is_text(name)}
        read = partial(
            pd.read_csv,
            path,
            encoding="utf-8-sig",
            sep=r"\s+" if separator == " " else separator,
            decimal=_decimal_mark(path, separator, cells[header:]),
            header=None,
            skiprows=rows[header][0],
            skipinitialspace=True,
            keep_default_na=False,
            low_memory=False,
        )
        missing = {index: [""] if index in typed else _MISSING for index in range(max(map(len, cells)))}
        frame = read(dtype=typed, na_values=missing)
        empty = frame.isna().all(axis=1)
        if empty.any():  # A row that says NaN is an observation; only one that says nothing is dropped.
            empty = read(dtype=str, na_values=[""]).isna().all(axis=1)
    named = _named(path, frame[~empty].reset_index(drop=True), names)
    named.attrs["gaps"] = tuple(frame.index[empty & ~empty[::-1].cummin()[::-1]])
    return named


def _rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, each with the number of lines above it."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, above = [], 0
    for row in reader:
        if any(cell.strip() for cell in row):
            rows.append((above, [cell.strip() for cell in row]))
        above = reader.line_num
    return rows


def _fit(lines: list[str], separator: str) -> bool:
    """Whether `separator` splits most rows."""
    widths = [len(row) for _, row in _rows(lines, separator)]
    return 2 * sum(width > 1 for width in widths) > len(widths)


def _without_title(rows: list[tuple[int, list[str]]]) -> list[tuple[int, list[str]]]:
    """Drop leading rows of words that fill one cell, or under half as many as the table's rows do."""
    filled = [sum(map(bool, row)) for _, row in rows]
    usual = Counter(reversed(filled)).most_common(1)[0][0] if rows else 0
    for index, (_, row) in enumerate(rows):
        sparse = 2 * filled[index] < usual or (filled[index] == 1 and usual == 2 and bool(row[0]))
        if not sparse or _NUMBER.fullmatch(row[0]):
            return rows[index:]
    return rows


def _starts_with_header(rows: list[list[str]], is_text: Callable[[str], bool]) -> bool:
    first, rest = rows[0], rows[1:]
    if any(is_text(cell) for cell in first if cell):
        return True
    words = [index for index, cell in enumerate(first) if cell and not _NUMBER.fullmatch(cell)]
    if words and (len(words) == sum(map(bool, first)) or any(_numeric(rest, index) for index in words)):
        return True
    # Numbers can be names too: pandas writes 0, 1, 2, and a spectrum has wavelengths above fractions.
    named = first[1:] if not first[0] else first
    if not all(cell.isdigit() for cell in named) or any(int(a) >= int(b) for a, b in pairwise(named)):
        return False
    return bool(rest) and all(any(re.search(r"[.,]\d*[1-9]", cell) for cell in row) for row in rest)


def _numeric(rows: list[list[str]], column: int) -> bool:
    cells = [row[column] for row in rows if column < len(row) and row[column]]
    return bool(cells) and 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)


def _decimal_mark(path: Path, separator: str, rows: list[list[str]]) -> str:
    commas = [cell for row in rows for cell in row if _COMMA_NUMBER.fullmatch(cell)]
    if not commas or separator == ",":
        return "."
    if all(_THOUSANDS.fullmatch(cell) for cell in commas):
        raise InputError(f"{path}: the comma in {commas[0]} could mark decimals or thousands; write decimal points")
    return ","


def _named(path: Path, frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """Put `names` on the columns, dropping those that have neither a name nor a value."""
    while names and not names[-1]:
        names = names[:-1]
    unused = [column for column in frame if not any(names[column : column + 1]) and frame[column].isna().all()]
    frame = frame.drop(columns=unused)
    if not names:
        return frame.set_axis(range(frame.shape[1]), axis=1)
    width = max(frame.columns, default=-1) + 1
    if width != len(names):
        raise InputError(f"{path}: the header has {len(names)} names, but the rows have {width} cells")
    return frame.set_axis([names[column] for column in frame.columns], axis=1)
