"""Any MLflow experiment's runs, grouped into rows by their params."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING

from ablations.records.results import Metric, RowResult, RunResult, Status, StudyResults
from ablations.tracking.mlflow_experiment import CURRENT_TAG, KIND_TAG
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

STATUSES: dict[str, Status] = {"FINISHED": "finished", "RUNNING": "running", "SCHEDULED": "pending"}
BASE_NAMES = ("base", "baseline", "control", "default")
SEED = re.compile(r"(?i)(?<![a-z])(seed|random_state)(?![a-z])")
LARGEST_FINITE = 1e308
"""MLflow's databases keep infinity as the largest float."""
MOST_LISTED = 12


def read_experiment(
    client: "MlflowClient",
    name: str,
    by: Sequence[str],
    metrics: Sequence[Metric],
    filter_string: str = "",
) -> StudyResults:
    """Rows come in the order of their first runs, but one named like a base comes first."""
    # In one of our own experiments, summaries and runs that an edit left behind are no seeds.
    runs = [
        run
        for run in _all_runs(client, name, filter_string)
        if run.data.tags.get(KIND_TAG) != "summary" and run.data.tags.get(CURRENT_TAG) != "false"
    ]
    for key in by:
        _require(key, "param", name, (known for run in runs for known in _settings(run)))
    for metric in metrics:
        _require(metric.name, "metric", name, (known for run in runs for known in run.data.metrics))

    groups: dict[tuple[str, ...], list[Run]] = defaultdict(list)
    for run in runs:
        settings = _settings(run)
        if all(key in settings for key in by):
            groups[tuple(settings[key] for key in by)].append(run)
    if not groups:
        raise InputError(f"No run of '{name}' has all of {', '.join(by)}.")
    warnings = []
    if without := len(runs) - sum(map(len, groups.values())):
        warnings.append(f"Left out {without} of {len(runs)} runs, which lack {' or '.join(by)}.")

    rows = []
    order = sorted(groups, key=lambda values: ", ".join(values).lower() not in BASE_NAMES)
    for values in order:
        changes = dict(zip(by, values, strict=True))
        row = values[0] if len(by) == 1 else ", ".join(f"{k}={v}" for k, v in changes.items())
        kept = _without_repeats(groups[values])
        if repeats := len(groups[values]) - len(kept):
            warnings.append(
                f"'{row}': left out {repeats} of {len(groups[values])} runs, which repeat another "
                "run's seed and params. The latest finished one counts."
            )
        if mixed := _varying_params(kept):
            warnings.append(
                f"The runs of '{row}' differ in {_some(mixed)}, and count as seeds all the same. "
                "If that is a real change, add --by or --filter."
            )
        rows.append(RowResult(row, [_result(client, run, metrics) for run in kept], changes))
    return StudyResults(
        name=name,
        split=None,
        metrics=metrics,
        rows=rows,
        title=f"{name}, by {', '.join(by)}",
        notes=["A run's score is the value at its last logged step."],
        warnings=warnings,
    )


def _all_runs(client: "MlflowClient", name: str, filter_string: str) -> list["Run"]:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        known = [experiment.name for experiment in client.search_experiments()]
        raise InputError(f"There is no experiment '{name}'. {_suggestion(name, known)}")
    if experiment.lifecycle_stage != "active":
        raise InputError(f"The experiment '{name}' is deleted. Restore it in MLflow first.")
    runs: list[Run] = []
    token = None
    while True:
        page = client.search_runs([experiment.experiment_id], filter_string, page_token=token)
        runs += page
        if not (token := page.token):
            break
    if not runs:
        raise InputError(
            f"'{name}' has no runs" + " that pass --filter" * bool(filter_string) + "."
        )
    return sorted(runs, key=lambda run: (run.info.start_time or 0, run.info.run_id))


def _settings(run: "Run") -> dict[str, str]:
    return {**{f"tags.{key}": value for key, value in run.data.tags.items()}, **run.data.params}


def _require(key: str, kind: str, experiment: str, keys: Iterable[str]) -> None:
    if key not in (known := set(keys)):
        offered = sorted(other for other in known if not other.startswith("tags.mlflow."))
        raise InputError(
            f"No run of '{experiment}' has the {kind} '{key}'. {_suggestion(key, offered)}"
        )


def _suggestion(wanted: str, known: Sequence[str]) -> str:
    if close := get_close_matches(wanted, known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"There are: {_some(known)}." if known else "There are none."


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_LISTED]) + ", …" * (len(names) > MOST_LISTED)


def _seeds(run: "Run") -> list[str]:
    return [value for key, value in run.data.params.items() if SEED.search(key)]


def _without_repeats(runs: Sequence["Run"]) -> list["Run"]:
    """A script run twice is no new seed: counting it would shrink the interval."""
    kept: dict[object, Run] = {}
    for run in runs:
        seeded = any(seed.lstrip("-").isdecimal() for seed in _seeds(run))
        key = frozenset(run.data.params.items()) if seeded else run.info.run_id
        if key not in kept or run.info.status == "FINISHED" or kept[key].info.status != "FINISHED":
            kept[key] = run
    return list(kept.values())


def _varying_params(runs: Sequence["Run"]) -> list[str]:
    params = [run.data.params for run in runs if run.info.status == "FINISHED"]
    keys = sorted({key for run in params for key in run if not SEED.search(key)})
    return [key for key in keys if len({run.get(key) for run in params}) > 1]


def _result(client: "MlflowClient", run: "Run", metrics: Sequence[Metric]) -> RunResult:
    logged = {m.name: run.data.metrics[m.name] for m in metrics if m.name in run.data.metrics}
    scores = {name: value for name, value in logged.items() if abs(value) < LARGEST_FINITE}
    status, error = STATUSES.get(run.info.status, "failed"), None
    if broken := [name for name in logged if name not in scores]:
        status, error = "diverged", f"{broken[0]} is not finite."
    elif status == "failed":
        error = f"MLflow has it as {run.info.status}."
    elif status == "finished" and not scores:
        status, error = "failed", f"It logged no {' or '.join(m.name for m in metrics)}."
    return RunResult(
        id=run.info.run_id,
        seed=next((int(seed) for seed in _seeds(run) if seed.isdecimal()), None),
        status=status,
        metrics=scores if status == "finished" else {},
        error=error,
        history=partial(_history, client, run.info.run_id, list(logged)),
    )


def _history(client: "MlflowClient", run_id: str, keys: Sequence[str]) -> list[Mapping[str, float]]:
    def points(key: str) -> Iterator[Mapping[str, float]]:
        logged = client.get_metric_history(run_id, key)
        if len({point.step for point in logged}) > 1:
            for point in sorted(logged, key=lambda point: (point.step, point.timestamp)):
                if abs(point.value) < LARGEST_FINITE:
                    yield {"step": point.step, key: point.value}

    return [point for key in keys for point in points(key)]
