"""Hillenbrand's American English vowels: twelve /hVd/ words from each talker."""

import re
from collections.abc import Sequence
from pathlib import Path

from datamodules.base import Provenance, Split
from datamodules.classification import ClassificationDataModule
from datamodules.corpora.locate import Download, MissingCorpus, file_named, files_in, locate, speakers_of
from datamodules.errors import InputError
from datamodules.files import read_text
from datamodules.frontend import FrontEndChoice
from datamodules.recordings import AUDIO_SUFFIXES, Recording

ARPABET = {
    **{"ae": "AE", "ah": "AA", "aw": "AO", "eh": "EH", "ei": "EY", "er": "ER"},
    **{"ih": "IH", "iy": "IY", "oa": "OW", "oo": "UH", "uh": "AH", "uw": "UW"},
}
_TOKEN = rf"[mwbg]\d\d(?:{'|'.join(ARPABET)})"
_TIMES = "timedata.dat"
_RAW = "https://raw.githubusercontent.com"
_UNUSED = {"m": (5, 12, 15, 43, 46), "w": (18, 43)}
_ADULTS = [
    f"{group}{number:02}" for group, unused in _UNUSED.items() for number in range(1, 51) if number not in unused
]
DOWNLOAD = Download(
    {_TIMES: f"{_RAW}/kleinschmidt/hdp-bayes-vowels/0787a1ab4007217f0ad2a756e0d1c4385f676fd2/hillenbrand-data/{_TIMES}"}
    | {
        name: f"{_RAW}/fancompute/wavetorch/927ad02dc9db83f72b8df1d91418a6681e60fd56/data/vowels/{name}"
        for name in (f"{talker}{vowel}.wav" for talker in _ADULTS for vowel in ARPABET)
    },
    "bee5977293e193b4984bf5c3c1160f1f098189743070869d28107f53481341cb",
)
_ADVICE = "Unpack h95-alldata.zip from https://github.com/santiagobarreda/hillenbrand_et_al_1995."


class HillenbrandDataModule(ClassificationDataModule):
    """Each word's vowel nucleus, labelled in ARPAbet. Talkers whose number ends in 0 are the test set.

    Args:
        root: The folder with `timedata.dat` and the recordings, or their archives.
        train_speakers: Talkers such as `m01`; by default, all who are not tested.
        test_speakers: Talkers to score.
        front_end: How audio becomes features, for a new model.
    """

    provenance = Provenance(
        "Hillenbrand's vowels",
        'J. Hillenbrand, L. A. Getty, M. J. Clark and K. Wheeler (1995), "Acoustic characteristics of American '
        'English vowels", JASA 97(5), 3099-3111.',
        "The corpus states no licence. A mirror that its author authorised carries the MIT licence.",
    )

    def __init__(
        self,
        root: Path | None = None,
        train_speakers: list[str] | None = None,
        test_speakers: list[str] | None = None,
        front_end: FrontEndChoice = None,
    ) -> None:
        super().__init__(front_end=front_end)
        self.root, self.train_speakers, self.test_speakers = root, train_speakers, test_speakers

    def sources(self, split: Split) -> Sequence[Recording]:
        folders = locate("hillenbrand", self.root, _ADVICE, DOWNLOAD)
        paths = {path.stem.lower(): path for path in files_in(folders, AUDIO_SUFFIXES)}
        names = sorted(name for name in paths if re.fullmatch(_TOKEN, name))
        times = file_named(folders, _TIMES)
        if not names or times is None:
            raise MissingCorpus(f"{folders[0]}: needs {_TIMES} and recordings such as m01ae.wav. {_ADVICE}")
        rows = re.findall(rf"^({_TOKEN})\s+(\d+\.?\d*)\s+(\d+\.?\d*)", read_text(times), re.MULTILINE)
        spans = {name: (float(start) / 1000, float(end) / 1000) for name, start, end in rows}
        if missing := [name for name in names if name not in spans]:
            raise InputError(f"{times}: has no times for {missing[0]}")
        talkers = {name[:3] for name in names}
        usual = [talker for talker in talkers if talker.endswith("0")]
        chosen = speakers_of(split, talkers, self.train_speakers, self.test_speakers, usual)
        return [
            Recording(
                paths[name], name, start=spans[name][0], end=spans[name][1], speaker=name[:3], label=ARPABET[name[3:]]
            )
            for name in names
            if name[:3] in chosen
        ]
