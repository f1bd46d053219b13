"""Choosing the training or the test part of data that comes already split."""

import logging
from collections.abc import Collection
from pathlib import Path

from datamodules.errors import InputError, listed

log = logging.getLogger(__name__)

_NAMES = {"train": ("train", "training"), "test": ("test", "testing", "eval", "validation", "valid", "val", "dev")}


def choose_split(names: Collection[str], split: str, origin: object) -> str:
    """The one of `names` that serves `split`. Training never falls back on a part that is named for testing."""
    known = {name.lower(): name for name in names}
    chosen = next((known[name] for name in _NAMES[split] if name in known), None)
    if chosen is None and (len(known) > 1 or (split == "train" and known.keys() & set(_NAMES["test"]))):
        raise InputError(f"{origin} has no {split} split, only {listed(names)}; give the one you mean")
    chosen = chosen or next(iter(names))
    log.info("Using the split %r of %s.", chosen, origin)
    return chosen


def split_folder(folder: Path, split: str) -> Path:
    """The sub-folder for `split` if all of them are named for splits, and otherwise `folder`."""
    names = [path.name for path in folder.iterdir() if path.is_dir() and path.name[0] != "."] if folder.is_dir() else []
    if (
        names
        and all(name.lower() in _NAMES["train"] + _NAMES["test"] for name in names)
        and not (folder / "metadata.csv").exists()
    ):
        return folder / choose_split(names, split, folder)
    return folder
