"""Buckeye's own `.words` and `.phones` files, for users who lack the challenge's gold files."""

import re
from pathlib import Path

from datamodules.annotations import Interval, Tiers
from datamodules.errors import InputError
from datamodules.files import beside, read_text

CHALLENGE_SPEAKERS = frozenset(f"s{number:02}" for number in (1, 20, *range(23, 28), *range(29, 34)))
# An end time, a colour and a label. An entry ends at the next one, since one file lacks a newline there.
_ENTRY = re.compile(r"(-?\d+\.\d+)[ \t]+\d+[ \t]*(.*?)(?=[ \t]+-?\d+\.\d+[ \t]+\d+\b|$)", re.MULTILINE)
_LONGEST_PAUSE = 0.1


def read_buckeye(words: Path) -> Tiers:
    tiers = {"words": [each for each in _entries(words) if each.label[0] not in "<{"]}
    if phones := beside(words, [".phones"]):
        tiers["phones"] = [each for each in _entries(phones) if each.label[0].islower()]
    return tiers


def speech_stretches(words: Path) -> list[Interval]:
    """Runs of words between pauses, in place of the challenge's VAD file."""
    stretches: list[Interval] = []
    for word in read_buckeye(words)["words"]:
        joined = stretches and word.start - stretches[-1].end <= _LONGEST_PAUSE
        stretches.append(Interval(stretches.pop().start if joined else word.start, word.end))
    return stretches


def _entries(path: Path) -> list[Interval]:
    parts = re.split(r"^#.*$", read_text(path), maxsplit=1, flags=re.MULTILINE)
    if len(parts) != 2:
        raise InputError(f"{path}: no line starting with # ends the header")
    found, start = [], 0.0
    for time, text in _ENTRY.findall(parts[1]):
        label = text.split(";")[0].strip().removesuffix("+1")
        if float(time) > start:  # Two files have a time that runs backwards.
            found += [Interval(start, float(time), label)] if label else []
            start = float(time)
    return found
