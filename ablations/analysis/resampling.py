"""Resamples of a test set's sentences, the same for every run."""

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
MOST_SENTENCES_AS_FLOATS = 10_000
_CONDENSED = "resampled."
_MOST_SENTENCES = 1_000_000
"""An export can name any number, and each sentence costs a kilobyte."""


def resampled_scores(counts: Counts, from_counts: Callable[[Counts], Counts]) -> Counts:
    """[sentences, counts] -> the corpus score on each resample, [RESAMPLES]."""
    sums = np.concatenate([block @ counts for block in _times_drawn(len(counts))])
    with np.errstate(all="ignore"):
        return np.asarray(from_counts(sums), dtype=np.float64)


def condensed(
    counts: Mapping[str, Counts], from_counts: Mapping[str, Callable[[Counts], Counts]]
) -> dict[str, NDArray[Any]]:
    """A run's scores on the resamples: all that a verdict needs, in a small part of the space."""
    kept: dict[str, NDArray[Any]] = {x: y for x, y in counts.items() if x.startswith(_CONDENSED)}
    for name in sorted(counts.keys() & from_counts.keys()):
        if sentences := len(counts[name]):
            scores = resampled_scores(counts[name], from_counts[name])
            kept[f"{_CONDENSED}{name}"] = scores.astype(np.float32)
            kept[f"{_CONDENSED}{name}.draws"] = np.array([sentences, _checksum(sentences)])
    return kept


def from_condensed(counts: Mapping[str, Counts], metric: str) -> tuple[int, Counts] | None:
    """The number of sentences and the scores; but never scores on other resamples than today's."""
    if (draws := counts.get(f"{_CONDENSED}{metric}.draws")) is None:
        return None
    sentences, checksum = map(int, draws)
    is_paired = 0 < sentences <= _MOST_SENTENCES and checksum == _checksum(sentences)
    return (sentences, counts[f"{_CONDENSED}{metric}"].astype(np.float64)) if is_paired else None


def _checksum(sentences: int) -> int:
    return zlib.crc32(_times_drawn(sentences)[-1][-1].astype("<u2").tobytes())


@lru_cache(maxsize=2)
def _times_drawn(sentences: int) -> tuple[NDArray[np.float64 | np.uint8], ...]:
    """How often each resample holds each sentence, in blocks of [BLOCK, sentences]."""
    generator = np.random.default_rng(SEED)
    # Floats multiply at once; bytes keep a large test set within memory.
    kind = np.float64 if sentences <= MOST_SENTENCES_AS_FLOATS else np.uint8

    def draw() -> NDArray[np.intp]:
        return np.bincount(generator.integers(sentences, size=sentences), minlength=sentences)

    return tuple(
        np.array([draw() for _ in range(BLOCK)], dtype=kind) for _ in range(RESAMPLES // BLOCK)
    )
