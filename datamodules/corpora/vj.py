"""The Vocal Joystick vowel corpus, read by its published layout. No real file of it was available to test on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from datamodules.base import Provenance, Split
from datamodules.classification import ClassificationDataModule
from datamodules.corpora.locate import MissingCorpus, file_named, files_in, locate, speakers_of
from datamodules.files import read_text
from datamodules.frontend import FrontEndChoice
from datamodules.recordings import AUDIO_SUFFIXES, Recording

# ARPAbet has one low unrounded vowel, AA, so the corpus's central one is written A.
ARPABET = {"ii": "IY", "ee": "EY", "ae": "AE", "ah": "A", "aa": "AA", "oo": "OW", "uu": "UW", "iu": "IX", "ax": "AX"}
_TASKS = {4: {"ae", "aa", "uu", "ii"}, 8: set(ARPABET) - {"ax"}, 9: set(ARPABET)}
_VERDICT_HEADER_LINES = 9
_ADVICE = "The University of Washington published it at http://melodi.ee.washington.edu/vj/corpus.html."


class VJDataModule(ClassificationDataModule):
    """Single vowels whose quality is `acceptable`. The papers' speaker lists are unknown: the last third is tested.

    Args:
        root: The folder above `VJCorpus`, or any folder that holds its recordings.
        vowels: The 4-vowel task, the 8-vowel task, or all 9.
        train_speakers: By default, all who are not tested.
        test_speakers: Speakers to score.
        front_end: How audio becomes features, for a new model.
    """

    provenance = Provenance(
        "the Vocal Joystick vowel corpus",
        'K. Kilanski, J. Malkin, X. Li, R. Wright and J. A. Bilmes (2006), "The Vocal Joystick Data Collection Effort '
        'and Vowel Corpus", Interspeech.',
        "See the terms that came with the corpus.",
    )

    def __init__(
        self,
        root: Path | None = None,
        vowels: Literal[4, 8, 9] = 8,
        train_speakers: list[str] | None = None,
        test_speakers: list[str] | None = None,
        front_end: FrontEndChoice = None,
    ) -> None:
        super().__init__(front_end=front_end)
        self.root, self.vowels = root, _TASKS[vowels]
        self.train_speakers, self.test_speakers = train_speakers, test_speakers

    def sources(self, split: Split) -> Sequence[Recording]:
        folders = locate("vj", self.root, _ADVICE)
        accepted = _accepted(file_named(folders, "sndFileInfo.txt"))
        found = {}
        for path in files_in(folders, AUDIO_SUFFIXES):
            fields = path.stem.split("_")
            if len(fields) == 6 and fields[2] in self.vowels and (accepted is None or path.stem in accepted):
                found[path.stem] = Recording(path, path.stem, speaker=fields[0], label=ARPABET[fields[2]])
        if not found:
            raise MissingCorpus(f"{folders[0]}: has no acceptable recordings of the vj corpus. {_ADVICE}")
        speakers = sorted({str(recording.speaker) for recording in found.values()})
        usual = speakers[len(speakers) * 2 // 3 :]
        chosen = speakers_of(split, speakers, self.train_speakers, self.test_speakers, usual)
        return [recording for recording in found.values() if recording.speaker in chosen]


def _accepted(verdicts: Path | None) -> set[str] | None:
    if verdicts is None:
        return None
    rows = (
        [cell.strip() for cell in line.split("\t")] for line in read_text(verdicts).split("\n")[_VERDICT_HEADER_LINES:]
    )
    return {Path(row[0]).stem for row in rows if row[1:2] == ["acceptable"]}
