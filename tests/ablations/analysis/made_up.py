"""Results with no training behind them."""

from dataclasses import replace
from itertools import count

import numpy as np

from ablations.analysis.table import build_table
from ablations.planning.results import combined
from ablations.records.results import Metric, RowResult, RunResult, StudyResults
from ablations.report import formats
from ablations.report.sheets import sheet_of

SCORE = Metric("score", "score", "max")
PERPLEXITY = Metric("perplexity", "perplexity", "min", log=True)
_ids = count(1)


def mean_of_counts(sums):
    return sums[..., 0] / sums[..., 1]


COUNTED = replace(SCORE, from_counts=mean_of_counts)


def run(value, seed=1, metric="score", **more):
    """`value` is a score, a status, or an array with a score per sentence."""
    name = f"{next(_ids):08x}{'f' * 8}"
    if isinstance(value, str):
        return RunResult(name, seed, value, **more)
    if np.ndim(value):
        counts = {metric: np.column_stack([value, np.ones(len(value))])} | more.pop("counts", {})
        more["counts"] = lambda: counts
    return RunResult(name, seed, "finished", metrics={metric: float(np.mean(value))}, **more)


def row(name, values, metric="score", each=None, **more):
    runs = [run(value, seed, metric, **(each or {})) for seed, value in enumerate(values, 1)]
    return RowResult(name, runs, **more)


def table(*rows, metric=SCORE, **more):
    return build_table(StudyResults("study", "valid", [metric], rows, **more))


def scores(*rows, metric=SCORE, **more):
    return [row.scores[metric.name] for row in table(*rows, metric=metric, **more).rows]


def render(result, *options):
    return formats.render(sheet_of(result), *options)


def study(rows, metric=SCORE, **more):
    """`rows` gives each variant's values, a seed each, the baseline first."""
    made = [
        x if isinstance(x, RowResult) else row(name, x, metric.name) for name, x in rows.items()
    ]
    return StudyResults("study", "valid", [metric], made, **more)


def across(settings, **more):
    """From each setting's rows, or its results."""
    own = {k: x if isinstance(x, StudyResults) else study(x) for k, x in settings.items()}
    return replace(combined(own), **more)


def benchmarked(benchmarks, metric=SCORE, **more):
    own = {name: study(rows, metric) for name, rows in benchmarks.items()}
    return replace(next(iter(own.values())), metrics=[], split=None, benchmarks=own, **more)
