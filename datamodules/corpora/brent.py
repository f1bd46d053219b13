"""The Brent corpus: 9,790 utterances of child-directed English, one character a phoneme."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from datamodules.base import Provenance, Split
from datamodules.corpora.locate import Download, MissingCorpus, file_named, locate
from datamodules.files import read_text
from datamodules.text import Lines, TextDataModule

_FILE = "br-phono.txt"
_COMMIT = "37d44303c9f967a0d3148999bd9587a0a1f8e318"
DOWNLOAD = Download(
    {_FILE: f"https://raw.githubusercontent.com/melsner/neural-segmentation/{_COMMIT}/br-phono/{_FILE}"},
    "b76e44c4270cb80e4c1a509fbb9781f077af4a47fec9f2d014b51b044d6c7c99",
)
_ADVICE = f"{_FILE} is in https://github.com/melsner/neural-segmentation."
_PARTS = {"all": slice(None), "first": slice(8000), "rest": slice(8000, None)}
Part = Literal["all", "first", "rest"]


class BrentDataModule(TextDataModule):
    """Segmenters are trained and scored on the whole corpus, since they never see its spaces.

    Args:
        root: The folder with `br-phono.txt`.
        train: The lines to train on: `all`, the `first` 8,000 (on which settings are chosen), or the `rest`.
        test: The lines to score.
    """

    provenance = Provenance(
        "the Brent corpus",
        "Bernstein Ratner (1987), in CHILDES (MacWhinney 2000); phonemic version by Brent and Cartwright (1996).",
        "CHILDES data is under CC BY-NC-SA 3.0: non-commercial use, with credit, shared alike.",
    )

    def __init__(self, root: Path | None = None, train: Part = "all", test: Part = "all") -> None:
        super().__init__(units="letter")
        self.root, self.parts = root, {"train": _PARTS[train], "test": _PARTS[test]}

    def sources(self, split: Split) -> Sequence[Lines]:
        folders = locate("brent", self.root, _ADVICE, DOWNLOAD)
        if (path := file_named(folders, _FILE)) is None:
            raise MissingCorpus(f"{folders[0]}: has no {_FILE}. {_ADVICE}")
        return [Lines(read_text(path).splitlines()[self.parts[split]])]
