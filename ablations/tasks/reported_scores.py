"""A run's evaluations, from what a script or a module reported and from its predictions."""

import contextlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ablations.analysis.predictions import PREDICTION_METRICS, score_predictions
from ablations.records.plan import Setup
from ablations.records.results import GROUPS, TEST, VALIDATION, Counts
from ablations.tasks.benchmarks import benchmarks_in
from ablations.tasks.contract import Evaluation
from ablations.tasks.prediction_files import (
    REQUIRED,
    Columns,
    file_stem,
    find_predictions,
    read_predictions,
)
from ablations.tasks.reported_metrics import group_counts, is_printed_as
from lightning_modules.errors import InputError

COMPUTED, OVERRULED = "from predictions", "from predictions, unlike the reported value"
"""The signatures of a metric that we computed."""
_CORRELATIONS = ("pearson", "spearman")
Warn = Callable[[str], None]


class Report(Protocol):
    """What one run of a user's code left."""

    def score(self, metric: str, evaluation_set: str) -> tuple[float | None, list[float] | None]:
        """Its value, and that of each example, as far as the code gave them."""

    def groups(self, evaluation_set: str) -> Sequence[Any] | None:
        """Of the examples, unless they are among the predictions."""

    def lacks(self, metric: str, evaluation_set: str) -> InputError: ...

    def how_to_predict(self, evaluation_set: str) -> str: ...


def evaluations(report: Report, setup: Setup, folder: Path, warn: Warn) -> dict[str, Evaluation]:
    """Each metric must be on the validation split or a benchmark, and each benchmark have one."""
    listed = benchmarks_in(setup.config)
    benchmarks = [name for name in listed if name in setup.splits]
    found = {
        name: _evaluation(report, setup.goals, name, folder, warn)
        for name in (VALIDATION, TEST, *benchmarks)
    }
    if not all(map(math.isfinite, found[VALIDATION].metrics.values())):
        return {VALIDATION: found[VALIDATION]}  # it has diverged, whatever else it lacks
    seen = {metric for name in (VALIDATION, *benchmarks) for metric in found[name].metrics}
    first, objective = next(iter(setup.goals)), setup.details.get("objective")
    lacking = [(first, name) for name in benchmarks if not found[name].metrics]
    if len(benchmarks) == len(listed):  # a trial is scored on none
        lacking += [(metric, VALIDATION) for metric in setup.goals if metric not in seen]
    if objective in setup.goals and objective not in found[VALIDATION].metrics:
        cause = report.lacks(objective, VALIDATION)
        raise type(cause)(f"{cause}. Tuning sees the validation split, never a benchmark")
    for metric, name in lacking:
        cause = report.lacks(metric, name)
        if metric in PREDICTION_METRICS:
            cause = type(cause)(f"{cause}. Or {report.how_to_predict(name)}")
        raise cause
    return {name: x for name, x in found.items() if x.metrics or name == VALIDATION}


def computed_metric(name: str, columns: Columns) -> tuple[float, dict[str, Counts]] | None:
    """None unless it is a metric of predictions, and there are some."""
    if name not in PREDICTION_METRICS or not set(REQUIRED) <= columns.keys():
        return None
    from pandas import DataFrame

    if name not in _CORRELATIONS:  # no answer is a wrong answer
        columns = columns | {"prediction": ["" if x is None else x for x in columns["prediction"]]}
    scores, counts = score_predictions(DataFrame(columns, dtype=object), [name])
    return scores[name], counts


def _evaluation(
    report: Report, metrics: Iterable[str], name: str, folder: Path, warn: Warn
) -> Evaluation:
    predictions = _Predictions(folder, name)
    scores, signatures, counts = {}, {}, dict[str, Counts]()
    by_example, computed = {}, []
    for metric in metrics:
        problem = None
        try:
            ours = predictions.score(metric)
        except InputError as error:
            ours, problem = None, error
        if ours is not None:
            scores[metric], signatures[metric] = ours[0], COMPUTED
            computed.append(metric)
            counts |= ours[1]
            with contextlib.suppress(InputError):
                if _differs(report.score(metric, name)[0], ours[0]):
                    signatures[metric] = OVERRULED
            continue
        value, examples = report.score(metric, name)
        if problem and value is None:
            raise problem
        if problem:
            warn(f"{metric} is the value that your code reported, because of {problem}.")
        if value is not None:
            scores[metric] = value
        if examples:
            by_example[metric] = np.c_[examples, np.ones(len(examples))]
    if by_example:
        counts = predictions.counts_in_order(computed)
        counts |= group_counts(report.groups(name) or predictions.groups())
        counts |= _within_groups(by_example, counts.get(GROUPS), warn)
    return Evaluation(scores, counts, signatures=signatures)


class _Predictions:
    """Of one evaluation set. A program's file of that name is read only if it is of use."""

    def __init__(self, folder: Path, evaluation_set: str) -> None:
        self._folder, self._set, self._name = folder, evaluation_set, file_stem(evaluation_set)
        self._columns: Columns | None = None

    def _read(self) -> Columns:
        if self._columns is None:
            path = find_predictions(self._folder, self._set)
            self._name = path.name if path else self._name
            try:
                self._columns = read_predictions(path) if path else {}
            except InputError as error:
                raise InputError(str(error).replace(str(path), self._name).rstrip(".")) from None
        return self._columns

    def score(self, metric: str) -> tuple[float, dict[str, Counts]] | None:
        columns = self._read() if metric in PREDICTION_METRICS else {}
        try:
            return computed_metric(metric, columns)
        except InputError as error:
            raise InputError(f"{self._name}: {error}".rstrip(".")) from None

    def counts_in_order(self, metrics: Iterable[str]) -> dict[str, Counts]:
        """Not sorted by example, so that they line up with a list of values."""
        columns = {name: x for name, x in (self._columns or {}).items() if name != "example"}
        scored = filter(None, (computed_metric(metric, columns) for metric in metrics))
        return {key: x for _, counts in scored for key, x in counts.items()}

    def groups(self) -> Sequence[Any] | None:
        try:
            return self._read().get("group")
        except InputError:
            return None


def _differs(reported: float | None, computed: float) -> bool:
    return reported is not None and not (
        is_printed_as(computed, reported) or math.isclose(computed, reported, abs_tol=1e-5)
    )


def _within_groups(
    by_example: Mapping[str, Counts], groups: Counts | None, warn: Warn
) -> dict[str, Counts]:
    """Examples whose groups are unknown must not pass for independent ones."""
    kept = {x: each for x, each in by_example.items() if groups is None or len(each) == len(groups)}
    for metric in by_example.keys() - kept.keys():
        warn(f"The values by example of {metric} are not used: there is not one group for each.")
    return kept
