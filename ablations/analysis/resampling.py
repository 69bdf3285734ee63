"""Resamples of a test set's sentences, the same for every run."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ablations.records.results import Counts

RESAMPLES = 1000
SEED = 0
BLOCK = 100
MOST_SENTENCES_AS_FLOATS = 10_000


def resampled_scores(counts: Counts, from_counts: Callable[[Counts], Counts]) -> Counts:
    """[sentences, counts] -> the corpus score on each resample, [RESAMPLES]."""
    sums = np.concatenate([block @ counts for block in _times_drawn(len(counts))])
    with np.errstate(all="ignore"):
        return np.asarray(from_counts(sums), dtype=np.float64)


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
