"""What the corpora of whole utterances with `.phn` and `.wrd` listings share."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from datamodules.annotations import Tiers
from datamodules.base import Split
from datamodules.corpora.locate import locate
from datamodules.errors import InputError
from datamodules.frontend import FrontEndChoice
from datamodules.recordings import Recording
from datamodules.speech import SpeechDataModule, file_duration


class AlignedCorpus(SpeechDataModule):
    """A subclass says which recordings make up a split, and reads their alignments."""

    folder_name: ClassVar[str]
    advice: ClassVar[str]

    def __init__(self, root: Path | None, minutes: float | None, front_end: FrontEndChoice) -> None:
        super().__init__(front_end=front_end)
        if minutes is not None and not minutes > 0:
            raise InputError(f"minutes must be above 0, not {minutes}")
        self.root, self.minutes = root, minutes

    @abstractmethod
    def recordings(self, split: Split) -> list[Recording]: ...

    @abstractmethod
    def alignments(self) -> dict[str, Tiers]:
        """The gold phones and words of each recording."""

    @property
    def folders(self) -> list[Path]:
        return locate(self.folder_name, self.root, self.advice)

    def sources(self, split: Split) -> Sequence[Recording]:
        """With `minutes`, training takes the start of one fixed shuffle, so a larger amount includes a smaller one."""
        recordings = self.recordings(split)
        if split == "test" or self.minutes is None:
            return recordings
        order = np.random.default_rng(0).permutation(len(recordings))
        seconds = np.cumsum([file_duration(recordings[place]) for place in order])
        return [recordings[place] for place in sorted(order[: seconds.searchsorted(60 * self.minutes) + 1])]

    def gold(self, recordings: Sequence[Recording], sources: Sequence[Any]) -> list[Tiers]:
        alignments = self.alignments()
        return [alignments.get(recording.name, {}) for recording in recordings]
