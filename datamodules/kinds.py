"""Telling text from speech, for the methods that take either."""

import os
from pathlib import Path
from typing import Any

import datamodules
from datamodules import hub
from datamodules.files import is_path
from datamodules.recordings import AUDIO_SUFFIXES
from datamodules.text import TextDataModule


def holds_text(data: Any) -> bool:
    """Whether `data`, in any form that `fit` takes, is text. A corpus that has both is speech."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    if isinstance(first, str) and first in datamodules.CORPORA and not isinstance(data, list):
        return issubclass(getattr(datamodules, datamodules.CORPORA[first][0]), TextDataModule)
    if hub.is_dataset(first):
        return hub.audio_column(first) is None
    if not is_path(first):
        return isinstance(first, TextDataModule)
    is_folder = str(first).startswith(hub.PREFIX) or os.path.isdir(os.path.expanduser(first))  # noqa: PTH111, PTH112
    return not is_folder and Path(first).suffix.lower() not in (*AUDIO_SUFFIXES, ".npy")
