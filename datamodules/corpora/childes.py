"""Phonemised CHILDES: 10,000 utterances of child-directed speech in each language, in wordseg's tagged form."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from datamodules.base import Provenance, Split
from datamodules.corpora.locate import Download, MissingCorpus, file_named, locate
from datamodules.errors import InputError, nearest
from datamodules.text import TextDataModule

_FILES = {
    "japanese": "Japanese_MiiPro_Nanami_10000utterances_phonemes.txt",
    "spanish": "Spanish_Ornat_Ornat_10000utterances_phonemes.txt",
}
_FOLDER = (
    "https://raw.githubusercontent.com/codebyzeb/TransformerSegmentation/642d41a1a521a5565adc2a99d90523cacd866524"
    "/data_preparation/data/CHILDES_wordseg/phonemized"
)
DOWNLOAD = Download(
    {name: f"{_FOLDER}/{name}" for name in _FILES.values()},
    "7aedf2c4e48be2fc6073421ab88ead7e152a7e3fa75734bf45b4dc76d08222d2",
)
_ADVICE = f"Its files are under {_FOLDER}."


class ChildesDataModule(TextDataModule):
    """Segmenters are trained and scored on a language's whole file, since they never see its word boundaries.

    Args:
        root: The folder with the languages' files.
        language: `spanish` (the Ornat corpus) or `japanese` (MiiPro).
    """

    provenance = Provenance(
        "phonemised CHILDES",
        "The Ornat and MiiPro corpora in CHILDES (MacWhinney 2000), phonemised by Caines, Altmann-Richer and "
        "Buttery (2019).",
        "CHILDES data is under CC BY-NC-SA 3.0: non-commercial use, with credit, shared alike.",
    )

    def __init__(self, root: Path | None = None, language: Literal["spanish", "japanese"] = "spanish") -> None:
        super().__init__()
        if language not in _FILES:
            raise InputError(f"the corpus has no language {language!r}. {nearest(str(language), _FILES)}")
        self.root, self.file = root, _FILES[language]

    def sources(self, split: Split) -> Sequence[Path]:
        folders = locate("childes_wordseg", self.root, _ADVICE, DOWNLOAD)
        if path := file_named(folders, self.file):
            return [path]
        raise MissingCorpus(f"{folders[0]}: has no {self.file}. {_ADVICE}")
