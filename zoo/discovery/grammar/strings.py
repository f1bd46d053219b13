"""Strings of units in flat arrays, and a number for each substring that recurs."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

UNIQUE = 0  # The number shared by all substrings that occur once. No cache can offer those again.


class Strings(NamedTuple):
    """String `i` is `units[starts[i] : starts[i + 1]]`."""

    units: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, strings: Sequence[np.ndarray]) -> "Strings":
        units = np.concatenate([*strings, []]).astype(np.int32)
        return cls(units, np.cumsum([0, *map(len, strings)]))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def cut(self, firsts: np.ndarray, lengths: np.ndarray) -> "Strings":
        """The stretches of `units` that begin at `firsts`."""
        starts = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return Strings(self.units[np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])], starts)

    def join(self, other: "Strings") -> "Strings":
        starts = np.concatenate([self.starts, other.starts[1:] + self.starts[-1]])
        return Strings(np.concatenate([self.units, other.units]), starts)

    def in_pieces(self, longest: int) -> "Strings":
        """With each string cut into equal pieces of at most `longest` units, and no empty one."""
        starts = []
        for first, size in zip(self.starts[:-1].tolist(), self.lengths.tolist(), strict=True):
            pieces = -(-size // longest)
            starts += [first + size * piece // pieces for piece in range(pieces)]
        return Strings(self.units, np.array([*starts, len(self.units)]))

    def split(self) -> list[np.ndarray]:
        return [self.units[first:last] for first, last in pairwise(self.starts.tolist())]


class Text(NamedTuple):
    """Utterances for the kernels. `numbers[position, length - 1]` is the number of that substring."""

    units: np.ndarray
    starts: np.ndarray
    numbers: np.ndarray


class Index(NamedTuple):
    """The substrings of a text and the whole strings of a lexicon, numbered together.

    Attributes:
        known: The number of each of the lexicon's strings.
        source: The text, then the lexicon.
        firsts: For each number, a place where its string begins in `source`.
        lengths: The length of each number's string.
    """

    text: Text
    known: np.ndarray
    source: Strings
    firsts: np.ndarray
    lengths: np.ndarray

    def strings(self, numbers: np.ndarray) -> Strings:
        return self.source.cut(self.firsts[numbers], self.lengths[numbers])

    def only_whole(self) -> np.ndarray:
        """For each number, whether the text has its string only as a whole utterance."""
        numbers, starts = self.text.numbers, self.text.starts
        lengths = np.diff(starts)
        short = (lengths > 0) & (lengths <= numbers.shape[1])
        whole = np.bincount(numbers[starts[:-1][short], lengths[short] - 1], minlength=len(self.firsts))
        return (whole > 0) & (whole == np.bincount(numbers[numbers != UNIQUE], minlength=len(self.firsts)))


def index(text: Strings, lexicon: Strings, width: int, repeats: bool = True) -> Index:
    """Number the lexicon's strings and, with `repeats`, the text's recurring substrings of up to `width` units."""
    source, size = text.join(lexicon), len(text.units)
    firsts = np.concatenate([np.arange(size), source.starts[text.size : -1]])
    room = np.concatenate([np.repeat(text.starts[1:], text.lengths) - np.arange(size), lexicon.lengths])
    numbers, known = np.zeros((size, width), np.int32), np.zeros(lexicon.size, np.int64)
    active, prefixes = np.arange(len(firsts)), np.zeros(len(firsts), np.int64)
    places, total, base = [np.zeros(1, np.int64)], 1, int(source.units.max(initial=0)) + 1
    for length in range(1, width + 1):
        active, prefixes = active[room[active] >= length], prefixes[room[active] >= length]
        keys = prefixes * base + source.units[firsts[active] + length - 1]
        _, group, counts = np.unique(keys, return_inverse=True, return_counts=True)
        kept = (counts > 1) & repeats
        kept[group[active >= size]] = True
        active, prefixes = active[kept[group]], (total + np.cumsum(kept) - 1)[group[kept[group]]]
        inside = active < size
        numbers[active[inside], length - 1] = prefixes[inside]
        known[active[~inside] - size] = prefixes[~inside]
        places.append(np.zeros(kept.sum(), np.int64))
        places[-1][prefixes - total] = firsts[active]
        total += len(places[-1])
    lengths = np.repeat(np.arange(width + 1), [len(each) for each in places])
    return Index(Text(text.units, text.starts, numbers), known, source, np.concatenate(places), lengths)
