"""CMU ARCTIC: read US English by the speaker slt, with automatic alignments."""

import re
from pathlib import Path

from datamodules.annotations import PAUSES, Interval, Tiers
from datamodules.base import Provenance, Split
from datamodules.corpora.aligned import AlignedCorpus
from datamodules.corpora.locate import MissingCorpus, file_named, files_in
from datamodules.files import read_text
from datamodules.frontend import FrontEndChoice
from datamodules.recordings import AUDIO_SUFFIXES, Recording
from datamodules.speech import GOLD_SUFFIXES, read_listings


class ArcticDataModule(AlignedCorpus):
    """The corpus has no test part, so a model is scored on the audio that it learned from without labels.

    Gold comes from `slt.phn` and `slt.wrd`; or, as in CMU's own download, from the phones in `lab/`.

    Args:
        root: The folder `cmu_us_slt_arctic`, or one that holds it or its archive.
        minutes: Learn from only this much audio.
        front_end: How audio becomes features, for a new model.
    """

    folder_name = "arctic_slt"
    advice = "Unpack cmu_us_slt_arctic from http://www.festvox.org/cmu_arctic/."
    provenance = Provenance(
        "CMU ARCTIC, speaker slt",
        'J. Kominek and A. W. Black (2003), "CMU ARCTIC databases for speech synthesis", report CMU-LTI-03-177.',
        "Free for any purpose, if CMU's notice and the authors' names are kept and modifications are marked.",
    )

    def __init__(
        self, root: Path | None = None, minutes: float | None = None, front_end: FrontEndChoice = None
    ) -> None:
        super().__init__(root, minutes, front_end)

    def recordings(self, split: Split) -> list[Recording]:
        folders = self.folders
        paths = {path.stem: path for path in files_in(folders, AUDIO_SUFFIXES) if path.match("wav/arctic_*")}
        if not paths:
            raise MissingCorpus(f"{folders[0]}: has no recordings such as wav/arctic_a0001.wav. {self.advice}")
        return [Recording(paths[name], name, speaker="slt") for name in sorted(paths)]

    def alignments(self) -> dict[str, Tiers]:
        folders = self.folders
        if listings := [path for suffix in GOLD_SUFFIXES.values() if (path := file_named(folders, f"slt{suffix}"))]:
            return read_listings(listings)
        return {path.stem: {"phones": _phones(path)} for path in files_in(folders, [".lab"]) if path.match("lab/*")}


def _phones(path: Path) -> list[Interval]:
    """Festival's lines of `end colour phone`. A phone starts where the one before it ends."""
    rows = re.findall(r"^\s*(\d+\.?\d*)\s+\d+\s+(\S+)", read_text(path), re.MULTILINE)
    times = [0.0, *(float(end) for end, _ in rows)]
    return [Interval(times[at], times[at + 1], label) for at, (_, label) in enumerate(rows) if label not in PAUSES]
