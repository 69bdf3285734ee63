"""Reads each run's per-example counts once, and keeps only the scores made from them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ablations.analysis.lengths import LengthBin, length_bins, membership
from ablations.analysis.predictions import PREDICTION_METRICS
from ablations.analysis.resampling import Examples, resample_run
from ablations.records.results import Counts, Metric, RowResult, RunResult

SOURCE_WORDS = "source_words"


@dataclass
class Measurements:
    """One variant's finished runs on one metric. The lists have an entry per run that has one."""

    scores: list[float] = field(default_factory=list)
    seeds: list[int | None] = field(default_factory=list)
    unbroken: int = 0
    """How many scores come before the first seed that has none."""
    not_finite: int = 0
    missing: int = 0
    most_empty: float = 0
    """For BLEU: the largest share of a run's outputs that are empty where the reference is not."""
    examples: set[Examples] = field(default_factory=set)
    resampled: list[Counts] = field(default_factory=list)
    by_length: list[Counts] = field(default_factory=list)


def finished(row: RowResult) -> list[RunResult]:
    return [run for run in row.runs if run.status == "finished"]


def measure(
    rows: Sequence[RowResult], metrics: Sequence[Metric], alone: bool = False
) -> tuple[list[dict[str, Measurements]], tuple[LengthBin, ...]]:
    """Per variant and metric; and the length bins, if the runs know their sentences' lengths.

    `alone` says that a verdict may rest on the examples alone.
    """
    counted = any(metric.from_counts or metric.name in PREDICTION_METRICS for metric in metrics)
    bins: tuple[LengthBin, ...] = ()
    measured = []
    for row in rows:
        measured.append({metric.name: Measurements() for metric in metrics})
        for earlier, run in enumerate(row.runs):
            if run.status != "finished":
                continue
            counts = run.counts() if counted else {}
            in_bin = None
            if len(counts.get(SOURCE_WORDS, ())):
                words = np.ravel(counts[SOURCE_WORDS])
                bins = bins or length_bins(words)
                in_bin = membership(words, bins)
            for metric in metrics:
                _add(cell := measured[-1][metric.name], metric, run, counts, in_bin, alone)
                cell.unbroken += len(cell.scores) == earlier + 1
    return measured, bins


def _add(
    into: Measurements,
    metric: Metric,
    run: RunResult,
    all_counts: Mapping[str, Counts],
    in_bin: Counts | None,
    alone: bool,
) -> None:
    score = run.metrics.get(metric.name)
    if score is None:
        into.missing += 1
        return
    if not math.isfinite(score):
        into.not_finite += 1
        return
    into.scores.append(score)
    into.seeds.append(run.seed)
    if not (found := resample_run(all_counts, metric.name, metric.from_counts)):
        return
    examples, resampled = found
    into.examples.add(examples)
    if examples.groups == 1:
        return
    if examples.units > 1 and (examples.groups or alone):
        # The bootstrap is too narrow for a few units. This is the correction of the CR3 error.
        widening = examples.units / (examples.units - 1)
        resampled = score + widening * (resampled - score)
    if np.isfinite(resampled).all() and (not metric.log or (resampled > 0).all()):
        into.resampled.append(resampled)
    counts = all_counts.get(metric.name, np.empty(0))
    if metric.from_counts is None or not len(counts):
        return
    if metric.name == "bleu":
        empty = (counts[:, 0] == 0) & (counts[:, 1] > 0)
        into.most_empty = max(into.most_empty, float(empty.mean()))
    if in_bin is not None and in_bin.shape[1] == len(counts):
        with np.errstate(all="ignore"):
            into.by_length.append(metric.from_counts(in_bin @ counts))
