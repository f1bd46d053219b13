"""Data sets from the Hugging Face Hub, and `datasets.Dataset` objects, as sources for every task."""

import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from datamodules.errors import InputError, listed, nearest, reading
from datamodules.files import find
from datamodules.recordings import AUDIO_SUFFIXES, Recording
from datamodules.splits import choose_split, split_folder
from datamodules.tables import Table, read_table

PREFIX = "hf://datasets/"


def fetched(source: Any, split: str) -> Any:
    """`source` with a Hub address downloaded, and with one split chosen where it has several."""
    if isinstance(source, str) and source.startswith(PREFIX):
        source = _download(source, split)
    if "datasets" in sys.modules and isinstance(source, sys.modules["datasets"].DatasetDict):
        source = source[choose_split(list(source), split, "the data set")]
    return source


def is_dataset(source: Any) -> bool:
    # Whoever holds a Dataset has imported the library; nobody else should wait for that.
    return "datasets" in sys.modules and isinstance(source, sys.modules["datasets"].Dataset)


def column(dataset: Any, name: str) -> Any:
    """A column as an Arrow array, which leaves audio undecoded."""
    if name not in dataset.column_names:
        raise InputError(f"the data set has no column {name!r}. {nearest(name, dataset.column_names)}")
    return dataset.with_format("arrow")[:].column(name).combine_chunks()


def texts(dataset: Any, name: str) -> list[str]:
    """A column as text, with class numbers replaced by their names. A missing value is empty."""
    values, names = column(dataset, name).to_pylist(), getattr(dataset.features[name], "names", None)
    if names:
        return [names[value] if value is not None and value >= 0 else "" for value in values]
    return ["" if value is None else str(value) for value in values]


def vector_columns(dataset: Any) -> list[str]:
    return [name for name, feature in dataset.features.items() if hasattr(feature, "feature")]


def vectors(dataset: Any, name: str) -> Table:
    """A column that holds a list of numbers in each row."""
    values, origin = column(dataset, name), f"column {name!r}"
    if name not in vector_columns(dataset):
        return read_table(values.to_numpy(zero_copy_only=False), origin)
    if values.null_count or len(np.unique(values.value_lengths())) != 1:
        raise InputError(f"{origin}: every row must hold the same number of values")
    return read_table(values.flatten().to_numpy(zero_copy_only=False).reshape(len(values), -1), origin)


def table(dataset: Any, text: Collection[str]) -> Table:
    """A data set's one vector column, or else its columns of numbers, with the columns `text` kept apart."""
    kept = {name: texts(dataset, name) for name in text if name in dataset.column_names}
    rest = dataset.remove_columns(list(kept))
    names = vector_columns(rest)
    found = vectors(rest, names[0]) if len(names) == 1 else read_table(rest.to_pandas(), "the data set")
    return replace(found, text={name.lower(): values for name, values in kept.items()})


def audio_column(dataset: Any) -> str | None:
    typed = [name for name, feature in dataset.features.items() if type(feature).__name__ == "Audio"]
    return next(
        iter(typed + [name for name in ("audio", "file_name", "file", "path") if name in dataset.features]), None
    )


def recordings(dataset: Any) -> list[Recording]:
    """The audio column, which may hold paths, encoded bytes, or arrays with their rates."""
    name = audio_column(dataset)
    if name is None:
        raise InputError(f"the data set has no audio column, only {listed(dataset.column_names)}")
    found = []
    for row, cell in enumerate(column(dataset, name)):
        value = cell.as_py()
        parts = value if isinstance(value, dict) else {"bytes" if isinstance(value, bytes) else "path": value}
        title = f"{row}-{Path(parts['path']).stem}" if parts.get("path") else str(row)
        with reading(f"row {row + 1} of the data set"):
            if parts.get("array") is not None:
                found.append(Recording(np.asarray(parts["array"]), title, parts["sampling_rate"]))
            else:
                found.append(Recording(parts.get("bytes") or Path(parts["path"]), title))
    return found


def _download(address: str, split: str) -> Any:
    """A folder if the repository holds audio files, which `datasets` cannot open without torchcodec."""
    from huggingface_hub import snapshot_download

    parts = address.removeprefix(PREFIX).strip("/").split("/", 2)
    repo, _, revision = "/".join(parts[:2]).partition("@")
    below = "".join(parts[2:])
    with reading(address):
        patterns = [below, f"{below}/*"] if below else None
        path = Path(
            snapshot_download(repo, repo_type="dataset", revision=revision or None, allow_patterns=patterns), below
        )
        if not path.exists():
            raise InputError(f"{address}: the data set has no {below}")
        if path.is_file():
            return path
        if find(path, AUDIO_SUFFIXES):
            return split_folder(
                path / "data" if (path / "data").is_dir() and not (path / "metadata.csv").exists() else path, split
            )
        import datasets

        return datasets.load_dataset(str(path))
