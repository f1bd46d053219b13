"""Pretrained models for learning from speech with few labels or none.

Names are imported on first use, so that the command line starts without torch.
"""

from importlib import import_module
from typing import Any

from datamodules.errors import InputError
from zoo.core.catalogue import METHODS

_HOMES = {"load": "zoo.core.loading", "PartialResult": "zoo.results.base"}
_HOMES |= {method.class_name: method.module for method in METHODS.values()}

__all__ = ["InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'zoo' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
