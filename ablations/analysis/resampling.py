"""Resamples of a test set's examples, the same for every run."""

import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ablations.records.results import Counts

RESAMPLES = 1000
SEED = 0
BLOCK = 100
MOST_EXAMPLES_AS_FLOATS = 10_000
_CONDENSED = "resampled."
_MOST_EXAMPLES = 1_000_000
"""An export can name any number, and each example costs a kilobyte."""


def resampled_scores(counts: Counts, from_counts: Callable[[Counts], Counts]) -> Counts:
    """[examples, counts] -> the corpus score on each resample, [RESAMPLES]."""
    sums = np.concatenate([block @ counts for block in _times_drawn(len(counts))])
    with np.errstate(all="ignore"):
        return np.asarray(from_counts(sums), dtype=np.float64)


def condensed(
    counts: Mapping[str, Counts], from_counts: Mapping[str, Callable[[Counts], Counts]]
) -> dict[str, NDArray[Any]]:
    """A run's scores on the resamples: all that a verdict needs, in a small part of the space."""
    kept: dict[str, NDArray[Any]] = {x: y for x, y in counts.items() if x.startswith(_CONDENSED)}
    for name in sorted(counts.keys() & from_counts.keys()):
        if examples := len(counts[name]):
            scores = resampled_scores(counts[name], from_counts[name])
            kept[f"{_CONDENSED}{name}"] = scores.astype(np.float32)
            kept[f"{_CONDENSED}{name}.draws"] = np.array([examples, _checksum(examples)])
    return kept


def from_condensed(counts: Mapping[str, Counts], metric: str) -> tuple[int, Counts] | None:
    """The number of examples and the scores; but never scores on other resamples than today's."""
    if (draws := counts.get(f"{_CONDENSED}{metric}.draws")) is None:
        return None
    examples, checksum = map(int, draws)
    is_paired = 0 < examples <= _MOST_EXAMPLES and checksum == _checksum(examples)
    return (examples, counts[f"{_CONDENSED}{metric}"].astype(np.float64)) if is_paired else None


def _checksum(examples: int) -> int:
    return zlib.crc32(_times_drawn(examples)[-1][-1].astype("<u2").tobytes())


@lru_cache(maxsize=2)
def _times_drawn(examples: int) -> tuple[NDArray[np.float64 | np.uint8], ...]:
    """How often each resample holds each example, in blocks of [BLOCK, examples]."""
    generator = np.random.default_rng(SEED)
    # Floats multiply at once; bytes keep a large test set within memory.
    kind = np.float64 if examples <= MOST_EXAMPLES_AS_FLOATS else np.uint8

    def draw() -> NDArray[np.intp]:
        return np.bincount(generator.integers(examples, size=examples), minlength=examples)

    return tuple(
        np.array([draw() for _ in range(BLOCK)], dtype=kind) for _ in range(RESAMPLES // BLOCK)
    )
