"""A word model as tensors."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import torch

from datamodules.errors import InputError
from zoo.discovery.grammar import restore
from zoo.discovery.grammar.strings import Strings
from zoo.discovery.joint.words import WordModel

_LEAST_EDITS = 0.05  # A lower expected count is not saved.
_GRAMMAR = "grammar_"


def as_tensors(model: WordModel) -> dict[str, torch.Tensor]:
    """All but the base channel. An utterance's start and "no unit" are stored as -1, so that units can be added."""
    assert model.grammar
    places = np.argwhere(model.edits >= _LEAST_EDITS)
    words = Strings.of([np.array(word) for word in model.counts])
    arrays = {
        "edit_places": np.where(places == model.edits.shape[2], -1, places).astype(np.int16),
        "edit_counts": model.edits[tuple(places.T)].astype(np.float32),
        "word_units": words.units.astype(np.int16),
        "word_starts": words.starts,
        "word_counts": np.array(list(model.counts.values()), np.int64),
    }
    grammar = {_GRAMMAR + name: tensor for name, tensor in model.grammar.tensors().items()}
    return {name: torch.from_numpy(array) for name, array in arrays.items()} | grammar


def from_tensors(tensors: Mapping[str, torch.Tensor], grammar: str, units: int, base: np.ndarray | None) -> WordModel:
    """With no tensors, the model before any data."""
    edits = np.zeros((2, units + 1, units, units + 1))
    if not tensors:
        return WordModel(base, edits, Counter())
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    # The kernels check no bounds.
    spelled, places = arrays["word_units"], arrays["edit_places"]
    if ((spelled < 0) | (spelled >= units)).any() or ((places < -1) | (places >= edits.shape)).any():
        raise InputError(f"these weights are damaged: they name units beyond the model's {units}")
    edits[tuple(arrays["edit_places"].T)] = arrays["edit_counts"]
    words = (tuple(word.tolist()) for word in Strings(arrays["word_units"], arrays["word_starts"]).split())
    counts = Counter(dict(zip(words, arrays["word_counts"].tolist(), strict=True)))
    parts = {name.removeprefix(_GRAMMAR): tensor for name, tensor in tensors.items() if name.startswith(_GRAMMAR)}
    return WordModel(base, edits, counts, restore(parts, grammar))
