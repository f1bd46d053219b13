"""The audio front end: Kaldi's filterbank, cepstra, deltas, a speech detector and the feature cache."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import kaldi_native_fbank as kaldi
import numpy as np
from scipy.fft import dct
from scipy.special import logsumexp

from datamodules.errors import InputError, listed
from datamodules.files import atomic, cache_folder
from datamodules.progress import track
from datamodules.recordings import Recording

HOP = 0.010
WINDOW = 0.025
_BANDS = 26
_CEPSTRA = 13
_DECIBELS = 10 / np.log(10)
_CACHE_VERSION = 1  # Raise it with any change to what `_filterbank` returns.


class Frames(NamedTuple):
    """One row of features per 10 ms, with each frame's level in dB and its centre in the file's time."""

    values: np.ndarray
    level: np.ndarray
    times: np.ndarray

    @property
    def speech(self) -> np.ndarray:
        """Frames that stand out from the recording's background; all of them if it has no quiet part."""
        quiet, loud = np.percentile(self.level, [5, 99])
        return self.level >= np.clip(quiet + 0.3 * (loud - quiet), loud - 40, loud - 15)


@dataclass(frozen=True)
class FrontEnd:
    """How audio becomes frames. A model saves its front end, so it takes raw audio.

    Args:
        kind: 13 cepstra, or 26 log mel energies.
        rate: Audio is resampled to this many Hz.
        deltas: Orders of time derivatives to append.
        context: Frames on each side that a frame-level model also sees.
    """

    kind: Literal["mfcc", "logmel"] = "mfcc"
    rate: int = 16000
    deltas: int = 2
    context: int = 3

    def __post_init__(self) -> None:
        if self.kind not in ("mfcc", "logmel"):
            raise InputError(f"front end: kind is 'mfcc' or 'logmel', not {self.kind!r}")
        for name, low, high in (("rate", 8000, 96000), ("deltas", 0, 3), ("context", 0, 50)):
            if getattr(self, name) not in range(low, high + 1):
                raise InputError(f"front end: {name} is a whole number from {low} to {high}, not {getattr(self, name)}")
            object.__setattr__(self, name, int(getattr(self, name)))

    @property
    def statics(self) -> int:
        return _CEPSTRA if self.kind == "mfcc" else _BANDS

    @property
    def columns(self) -> list[str]:
        stem = "c" if self.kind == "mfcc" else "mel"
        return [f"{'d' * order}{stem}{index}" for order in range(self.deltas + 1) for index in range(self.statics)]

    def __call__(self, recording: Recording, cached: bool = False) -> Frames:
        bands = self._cached(recording) if cached else self._filterbank(recording)
        statics = dct(bands, norm="ortho")[:, :_CEPSTRA] if self.kind == "mfcc" else bands
        values = kaldi.compute_deltas(kaldi.DeltaOptions(order=self.deltas, window=2), np.ascontiguousarray(statics))
        times = recording.start + WINDOW / 2 + HOP * np.arange(len(values))
        return Frames(values, _DECIBELS * logsumexp(bands, axis=1), times)

    def read_all(self, recordings: Sequence[Recording]) -> list[Frames]:
        """The frames of every recording, through the cache. One error names all that cannot be read."""
        frames, faults = [], []
        for recording in track(recordings, "Reading audio"):
            try:
                frames.append(self(recording, cached=True))
            except InputError as error:
                faults.append(error)
        if faults:
            raise InputError(listed(faults))
        return frames

    def _cached(self, recording: Recording) -> np.ndarray:
        digest = recording.digest()
        if digest is None:
            return self._filterbank(recording)
        key = hashlib.sha256(f"{_CACHE_VERSION} {self.rate} {digest}".encode()).hexdigest()
        path = cache_folder("features") / key[:2] / f"{key}.npy"
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError):
            bands = self._filterbank(recording)
            with atomic(path) as scratch:
                np.save(scratch, bands)
            return bands

    def _filterbank(self, recording: Recording) -> np.ndarray:
        options = kaldi.FbankOptions()
        options.frame_opts.samp_freq = self.rate
        options.frame_opts.dither = 0
        options.mel_opts.num_bins = _BANDS
        options.mel_opts.high_freq = 0.475 * self.rate  # Above this, resamplers and codecs differ.
        bank = kaldi.OnlineFbank(options)
        blocks, done = [], 0
        for samples in recording.samples(self.rate):
            bank.accept_waveform(self.rate, samples * 32768)
            ready = bank.num_frames_ready
            blocks.append(np.array([bank.get_frame(i) for i in range(done, ready)], np.float32).reshape(-1, _BANDS))
            bank.pop(ready - done)
            done = ready
        if not done:
            raise InputError(f"{recording.origin}: too short; the minimum length is {WINDOW * 1000:.0f} ms")
        # The floor is near 16-bit rounding noise, so digital silence is no outlier.
        return np.concatenate(blocks).clip(min=0)


# A front end, or the changes to a task's usual one.
FrontEndChoice = dict[str, int | str] | FrontEnd | None
