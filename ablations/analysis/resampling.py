"""Resamples of a test set's examples, or of their groups, the same for every run."""

import zlib
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ablations.analysis.predictions import PREDICTED, PREDICTION_METRICS, weighted_scores
from ablations.records.results import EXAMPLE_IDS, GROUPS, Counts

RESAMPLES = 1000
SEED = 0
BLOCK = 100
MOST_EXAMPLES_AS_FLOATS = 10_000
MOST_UNDEFINED = 0.05
"""Of the resamples. One that lacks a rare class has no ROC AUC."""
_CONDENSED = "resampled."
_MOST_EXAMPLES = 1_000_000
"""An export can name any number, and each example costs a kilobyte."""
_WEIGHTS_AT_ONCE = 2_000_000

FromCounts = Callable[[Counts], Counts]


class Examples(NamedTuple):
    """What a run was scored on. Only runs with equal ones are paired."""

    size: int
    units: int
    """How many independent ones they are worth: Kish's effective number of groups."""
    groups: int = 0
    order: int = 0
    """A checksum of the ids and groups, in their order."""
    content: int = 0
    """A checksum of the ids, in any order."""


def resampled_scores(counts: Counts, from_counts: FromCounts) -> Counts:
    """[examples, counts] -> the corpus score on each resample, [RESAMPLES]."""
    sums = np.concatenate([block @ counts for block in _times_drawn(len(counts))])
    with np.errstate(all="ignore"):
        return np.asarray(from_counts(sums), dtype=np.float64)


def resample_run(
    counts: Mapping[str, Counts], metric: str, from_counts: FromCounts | None
) -> tuple[Examples, Counts] | None:
    """From a run's predictions, its counts, or what an export kept of either."""
    if len(pairs := counts.get(PREDICTED + metric, np.empty(0))):
        examples, groups = _examples(counts, len(pairs))
        return examples, _resampled_predictions(metric, pairs, groups)
    if from_counts is None or not len(own := counts.get(metric, np.empty(0))):
        return _from_condensed(counts, metric)
    examples, groups = _examples(counts, len(own))
    if examples.groups:
        own = np.column_stack([np.bincount(groups, column) for column in own.T])
    return examples, resampled_scores(own, from_counts)


def _examples(counts: Mapping[str, Counts], size: int) -> tuple[Examples, NDArray[np.intp]]:
    """And each one's group, numbered in the order in which they first appear."""
    examples, groups = Examples(size, size), np.arange(size)
    if len(counts.get(GROUPS, ())) == size:
        _, first, codes = np.unique(counts[GROUPS].ravel(), return_index=True, return_inverse=True)
        groups = np.argsort(np.argsort(first))[codes]
        units = max(min(2, len(first)), round(size**2 / (np.bincount(groups) ** 2).sum()))
        examples = Examples(size, units, len(first), zlib.crc32(groups.astype("<i8").data))
    if len(counts.get(EXAMPLE_IDS, ())) == size:
        ids = counts[EXAMPLE_IDS].ravel().astype("<i8")
        order, content = zlib.crc32(ids.data, examples.order), zlib.crc32(np.sort(ids).data)
        examples = examples._replace(order=order, content=content)
    return examples, groups


def _resampled_predictions(metric: str, pairs: Counts, groups: NDArray[np.intp]) -> Counts:
    step = max(1, _WEIGHTS_AT_ONCE // len(pairs))
    blocks = _times_drawn(int(groups.max()) + 1)
    parts = (block[start : start + step] for block in blocks for start in range(0, BLOCK, step))
    times = (np.take(part, groups, axis=1).astype(np.float64) for part in parts)
    with np.errstate(all="ignore"):
        scores = np.concatenate([weighted_scores(metric, pairs, x) for x in times])
    if (undefined := ~np.isfinite(scores)).mean() <= MOST_UNDEFINED:
        scores[undefined] = scores[~undefined].mean()
    return scores


def condensed(
    counts: Mapping[str, Counts], from_counts: Mapping[str, FromCounts]
) -> dict[str, NDArray[Any]]:
    """A run's scores on the resamples: all that a verdict needs, in a small part of the space."""
    kept: dict[str, NDArray[Any]] = {x: y for x, y in counts.items() if x.startswith(_CONDENSED)}
    for name in sorted({*from_counts, *PREDICTION_METRICS}):
        if found := resample_run(counts, name, from_counts.get(name)):
            examples, scores = found
            drawn = examples.groups or examples.size
            kept[f"{_CONDENSED}{name}"] = scores.astype(np.float32)
            kept[f"{_CONDENSED}{name}.draws"] = np.array([drawn, _checksum(drawn)])
            if examples != Examples(drawn, drawn):
                kept[f"{_CONDENSED}{name}.examples"] = np.array(examples)
    return kept


def _from_condensed(counts: Mapping[str, Counts], metric: str) -> tuple[Examples, Counts] | None:
    """Never scores on other resamples than today's."""
    if (draws := counts.get(f"{_CONDENSED}{metric}.draws")) is None:
        return None
    drawn, checksum = map(int, draws)
    if not 0 < drawn <= _MOST_EXAMPLES or checksum != _checksum(drawn):
        return None
    examples = Examples(*map(int, counts.get(f"{_CONDENSED}{metric}.examples", (drawn, drawn))))
    return examples, counts[f"{_CONDENSED}{metric}"].astype(np.float64)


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
