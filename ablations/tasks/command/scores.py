"""A finished program's scores, from its `metrics.json` or from what it printed."""

import math
import re
from pathlib import Path
from typing import Any

from ablations.records.plan import Setup
from ablations.records.results import TEST, VALIDATION
from ablations.store.files import read_json
from ablations.tasks.benchmarks import benchmarks_in
from ablations.tasks.command.metrics_file import is_history, number_in_file, read_metrics
from ablations.tasks.command.output import Output
from ablations.tasks.contract import Evaluation
from ablations.tasks.prediction_files import file_stem, find_predictions
from ablations.tasks.reported_metrics import names_on_test
from ablations.tasks.reported_scores import Warn, evaluations
from lightning_modules.errors import InputError

OUTPUT, METRICS = "output.txt", "metrics.json"
METRICS_TIME = "metrics-time.json"
"""How many bytes the program had printed when it last wrote its `metrics.json`, or fewer."""


class Incomplete(InputError):
    """Reading the output in another way is no use: the program must run again."""


class Skipped(Incomplete):
    """The program took an earlier attempt's files for a finished run."""


def read_scores(folder: Path, setup: Setup, warn: Warn) -> dict[str, Evaluation]:
    return evaluations(_ProgramReport(folder, setup), setup, folder, warn)


def _spellings(name: str, evaluation_set: str) -> list[str]:
    if evaluation_set in (VALIDATION, TEST):
        return [name] if evaluation_set == VALIDATION else names_on_test(name)
    return [f"{evaluation_set}/{name}"]


class _ProgramReport:
    def __init__(self, folder: Path, setup: Setup) -> None:
        self._folder, self._goals, self._config = folder, setup.goals, setup.config
        self._benchmarks = list(benchmarks_in(setup.config))
        sets = (VALIDATION, TEST, *self._benchmarks)
        wanted = [x for name in sets for metric in setup.goals for x in _spellings(metric, name)]
        self._output = _read_output(folder, Output(wanted, setup.config["patterns"]))
        self._written = read_metrics(folder / METRICS, self._benchmarks)

    def score(self, metric: str, evaluation_set: str) -> tuple[float | None, list[float] | None]:
        names, written = _spellings(metric, evaluation_set), self._written
        for name in (x for x in names if x in written):
            if not (isinstance(listed := written[name], list) and listed):
                return number_in_file(name, listed), None
            values = [number_in_file(name, x) for x in listed]
            is_curve = self._is_history(name, values, evaluation_set)
            return (values[-1], None) if is_curve else (_mean(values), values)
        finals = (self._output.mentions[x].final() for x in names if not self._is_a_benchmarks(x))
        return next((x for x in finals if x is not None), None), None

    def _is_history(self, name: str, values: list[float], evaluation_set: str) -> bool:
        if self._config["lists"] or len(self.groups(evaluation_set) or ()) == len(values):
            return bool(self._config["lists"] == "history")
        printed = [point.value for point in self._output.mentions[name].curve()]
        arguments = {key: x for key, x in self._config.items() if key.startswith("args.")}
        return is_history(name, values, printed, arguments | self._written)

    def _is_a_benchmarks(self, name: str) -> bool:
        """`arc accuracy: 0.5` is no validation score, nor is a printed copy of `metrics.json`."""
        last = self._output.mentions[name].likeliest()
        if last is None or name in self._config["patterns"] or name not in self._goals:
            return False
        is_quoted = re.search(rf"""["']{re.escape(name)}["']""", last.lead)
        return any(
            re.search(rf"(?<!\w){re.escape(x)}(?![\w/])", last.lead)
            or (is_quoted and f"{x}/{name}" in self._written)
            for x in self._benchmarks
        )

    def groups(self, evaluation_set: str) -> list[Any] | None:
        names = ["group", "val_group"] if evaluation_set == VALIDATION else []
        found = map(self._written.get, names or _spellings("group", evaluation_set))
        return next((x for x in found if isinstance(x, list)), None)

    def lacks(self, metric: str, evaluation_set: str) -> InputError:
        name, written = _spellings(metric, evaluation_set)[0], self._written
        if self._output.mentions[name].was_printed_earlier:
            return Skipped(f"it printed no {name} after it started again")
        there = f"its metrics.json has only {', '.join(written)[:200]}" if written else ""
        return InputError(
            f"it printed no '{name}: NUMBER', and {there or 'it wrote no metrics.json'}"
        )

    def how_to_predict(self, evaluation_set: str) -> str:
        if path := find_predictions(self._folder, evaluation_set):
            return f"put lines with a label and a prediction in its {path.name}, which has none"
        return f"write {{folder}}/{file_stem(evaluation_set)}.csv, with label and prediction"


def _read_output(folder: Path, output: Output) -> Output:
    output.read(folder / OUTPUT, until=read_json(folder / METRICS_TIME) or 0)
    output.crash = None  # the program went on, and wrote its scores
    output.read(folder / OUTPUT)
    output.finish()
    if output.has_crashed():
        raise Incomplete(
            "it crashed, although the command exited with code 0 (if that error is harmless, "
            "print the score after it)"
        )
    return output


def _mean(values: list[float]) -> float:
    return math.fsum(values) / len(values) if all(map(math.isfinite, values)) else math.nan
