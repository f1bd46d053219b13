"""Text divided into words, with each line's tree and the lexicon."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, TextIO

from matplotlib.figure import Figure

from datamodules.errors import InputError
from datamodules.files import write_text
from datamodules.ledger import save_unless_edited
from zoo.results.base import Result, Target, figure_at, save_csv

_SHOWN = 20
_ESCAPES = str.maketrans({"(": r"\(", ")": r"\)", "\\": r"\\"})


class Utterance:
    """One line. It is no dataclass, since Lightning would copy one and walk through all that it holds.

    Attributes:
        ends: The number of units up to the end of each word.
        brackets: The start, end and category of each constituent. An outer one comes before those inside it.
    """

    def __init__(
        self, units: Sequence[str], ends: Sequence[int], brackets: Sequence[tuple[int, int, str]] = ()
    ) -> None:
        self.units, self.ends, self.brackets = units, ends, brackets

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Utterance) and vars(self) == vars(other)

    @property
    def words(self) -> list[Sequence[str]]:
        return [self.units[first:last] for first, last in pairwise([0, *self.ends])]

    def __str__(self) -> str:
        return " ".join("".join(word) for word in self.words)

    @property
    def tree(self) -> str:
        """In labelled brackets. A bracket or backslash that is part of a unit has a backslash before it."""
        leaves = [unit.translate(_ESCAPES) for unit in self.units]
        for start, end, category in reversed(self.brackets):
            leaves[start] = f"({category.translate(_ESCAPES)} {leaves[start]}"
            leaves[end - 1] += ")"
        return " ".join(leaves)


@dataclass(frozen=True)
class WordCounts:
    """A lexicon: each word's count, most frequent first."""

    counts: Mapping[str, int]

    def __str__(self) -> str:
        common = ", ".join(f"{word} {count}" for word, count in islice(self.counts.items(), _SHOWN))
        return f"{sum(self.counts.values()):,} words of {len(self.counts):,} types. The most frequent: {common}."

    def save(self, path: Target) -> None:
        """Write `lexicon.csv` and `lexicon.png` in the folder `path`."""
        save_csv(Path(path, "lexicon.csv"), [("word", "count"), *self.counts.items()])
        with figure_at(Path(path, "lexicon.png")) as figure:
            self.draw(figure)

    def draw(self, figure: Figure) -> None:
        common, zipf = figure.subplots(1, 2)
        words, counts = list(self.counts)[:_SHOWN], list(self.counts.values())
        common.barh(range(len(words)), counts[:_SHOWN], tick_label=[word[:24] for word in words])
        common.invert_yaxis()
        common.set(xlabel="count", title="The most frequent words")
        zipf.plot(range(1, len(counts) + 1), counts, ".")
        zipf.set(xlabel="rank", ylabel="count", title="All words")
        if counts:
            zipf.set(xscale="log", yscale="log")
            for axis in (zipf.xaxis, zipf.yaxis):
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")


@dataclass(repr=False)
class Words(Result[Utterance]):
    """One item for each input line, blank ones too. It iterates over the segmented lines."""

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[str]:
        return map(str, self.items)

    def __getitem__(self, line: int) -> str:
        return str(self.items[line])

    def __str__(self) -> str:
        return "\n".join(self)

    def __repr__(self) -> str:
        return f"Words({list(islice(self, 3))}{f' and {len(self) - 3:,} more' if len(self) > 3 else ''})"

    @property
    def lines(self) -> list[str]:
        return list(self)

    @property
    def trees(self) -> list[str]:
        return [item.tree for item in self.items]

    @property
    def lexicon(self) -> dict[str, int]:
        """The count of each word in these lines, most frequent first."""
        return dict(Counter("".join(word) for item in self.items for word in item.words).most_common())

    def rows(self) -> Iterator[Sequence[Any]]:
        yield "line", "words", "tree"
        yield from ((number, str(item), item.tree) for number, item in enumerate(self.items, 1))

    def write(self, stream: TextIO) -> None:
        stream.writelines(f"{line}\n" for line in self)

    def save(self, path: Target) -> None:
        """The segmented lines; or, by the suffix, their trees (`.trees`) or a table of both (`.csv`)."""
        target = Path(path).expanduser()
        if target.is_dir():
            raise InputError(f"{target}: is a folder; segmented text is saved in a file")
        if target.suffix.lower() == ".csv":
            return super().save(target)
        text = "".join(f"{line}\n" for line in (self.trees if target.suffix.lower() == ".trees" else self))
        return save_unless_edited(target.parent, {target: partial(write_text, text=text)})

    def draw(self, figure: Figure) -> None:
        WordCounts(self.lexicon).draw(figure)
