"""`report.html`: one offline page on which to browse units and words, see them and hear them."""

import base64
import io
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from jinja2 import Environment, StrictUndefined
from matplotlib.image import imsave
from scipy.signal import spectrogram

from datamodules.annotations import Interval
from datamodules.speech import is_matrix
from zoo.results.segments import Segmented

_TEMPLATE = Path(__file__).with_name("report.html.j2")
_WORDS, _EXAMPLES, _VARIANTS = 100, 3, 5
_RATE = 16000
_LONGEST = 2.0  # In seconds. A longer example is cut.
_RANGE = 60  # In dB, from white to black.

Occurrence = tuple[Segmented, Interval]


def render(items: Sequence[Segmented], dictionary: Sequence[Any]) -> str:
    found: dict[tuple[str, str], list[Occurrence]] = defaultdict(list)
    for item in items:
        for tier, intervals in item.tiers.items():
            for interval in intervals:
                found[tier, interval.label].append((item, interval))
    labels = sorted((label for tier, label in found if tier == "units"), key=lambda label: -len(found["units", label]))
    units = [_described(label, found["units", label]) for label in labels]
    words = [
        _described(entry.word, found["words", entry.word])
        | {"underlying": entry.underlying, "variants": list(entry.variants.items())[:_VARIANTS]}
        for entry in dictionary[:_WORDS]
    ]
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        _TEMPLATE.read_text(encoding="utf-8")
    )
    return template.render(units=units, words=words, types=len(dictionary), files=len({item.name for item in items}))


def _described(label: str, occurrences: list[Occurrence]) -> dict[str, Any]:
    """The examples have typical lengths: they lie around the median."""
    ordered = sorted(occurrences, key=lambda each: each[1].end - each[1].start)
    places = np.unique(np.linspace(0.3, 0.7, _EXAMPLES) * len(ordered) // 1).astype(int)
    chosen = ordered if len(ordered) <= _EXAMPLES else [ordered[place] for place in places]
    middle = ordered[len(ordered) // 2][1]
    examples = [_example(*each) for each in chosen if not is_matrix(each[0].recording)]
    return {
        "label": label,
        "count": len(ordered),
        "ms": round(1000 * (middle.end - middle.start)),
        "examples": examples,
    }


def _example(item: Segmented, interval: Interval) -> dict[str, Any]:
    clip = replace(item.recording, start=interval.start, end=min(interval.end, interval.start + _LONGEST))
    samples = np.concatenate([np.zeros(0, np.float32), *clip.samples(_RATE)])
    power = spectrogram(np.pad(samples, 128), _RATE, "hann", 128, 96, 128)[2]
    decibels = 10 * np.log10(power * np.arange(1, len(power) + 1)[:, None] + 1e-16)
    image, sound = io.BytesIO(), io.BytesIO()
    imsave(image, decibels // 4, (decibels.max() - _RANGE) // 4, decibels.max() // 4, "Greys", "png", "lower")
    # The ends fade over 5 ms, or every clip would click.
    fade = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1]).clip(max=80) / 80
    soundfile.write(sound, (samples * fade).clip(-1, 1), _RATE, format="WAV")
    encoded = {"image": image, "sound": sound}
    return {name: base64.b64encode(data.getvalue()).decode() for name, data in encoded.items()} | {
        "source": f"{item.name}, {interval.start:.2f} to {interval.end:.2f} s",
        "width": max(24, round(400 * len(samples) / _RATE)),
    }
