"""Attention as a page to explore: one file, which loads nothing."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ablations.records.attention import AttentionMap
from ablations.report.attention.maps import numbered, scale_top
from ablations.report.attention.words import by_token, by_word
from ablations.report.formats.html import render_template
from ablations.report.printable import printable

MOST_WORDS = 200
_MOST_WEIGHTS_BY_PIECE = 3_000_000
"""8 MB of page. Past that, only the words are shown."""
_STEPS = 2**16 - 1


@dataclass(frozen=True)
class Attended:
    """What one run made of the text."""

    name: str
    output: str
    maps: Sequence[AttentionMap]


def render_attention(text: str, runs: Sequence[Attended]) -> str:
    units = {"words": [[by_word(x) for x in run.maps] for run in runs]}
    if sum(x.weights.size for run in runs for x in run.maps) <= _MOST_WEIGHTS_BY_PIECE:
        units["tokens"] = [[by_token(x) for x in run.maps] for run in runs]
    return render_template(
        "attention.html",
        text=text,
        runs=[(run.name, run.output) for run in runs],
        layers={
            unit: [[_layer(*layer) for layer in numbered(maps)] for maps in each]
            for unit, each in units.items()
        },
    )


def _layer(number: int, layer: AttentionMap) -> dict[str, Any]:
    weights = np.nan_to_num(layer.weights).clip(0, 1)
    return {
        "site": layer.site,
        "number": number,
        "queries": list(map(printable, layer.queries)),
        "keys": list(map(printable, layer.keys)),
        "tops": list(map(scale_top, weights)),
        "weights": base64.b64encode((weights * _STEPS).round().astype("<u2").tobytes()).decode(),
    }
