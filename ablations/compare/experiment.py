"""Any MLflow experiment's runs, grouped into variants by their params."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from ablations.compare.columns import SEED, param_settings
from ablations.compare.names import suggestion
from ablations.compare.options import Judging, Layout
from ablations.compare.results import with_runs
from ablations.compare.statuses import is_status_column, status_in
from ablations.compare.variants import LAST_VALUE, ListedRun, name_of
from ablations.records.results import Metric, RunResult, Status, StudyResults
from ablations.tracking.mlflow.experiment import CURRENT_TAG, KIND_TAG
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

STATUSES: dict[str, Status] = {"FINISHED": "finished", "RUNNING": "running", "SCHEDULED": "pending"}
LARGEST_FINITE = 1e308
"""MLflow's databases keep infinity as the largest float."""
PARENT_TAG = "mlflow.parentRunId"
OUR_VARIANT_PARAMS = ("row", "setting")


def read_experiment(
    client: "MlflowClient",
    name: str,
    layout: Layout,
    judging: Judging,
    filter_string: str = "",
) -> StudyResults:
    study = judging.empty_study(f"{name}, by {', '.join(layout.by)}", layout.metrics, {})
    by, metrics, pooled = (*layout.by, *layout.across), study.metrics, layout.pool
    # In one of our own experiments, summaries, trials and runs that an edit left are no seeds.
    runs = [
        run
        for run in _unnested(*_all_runs(client, name, filter_string), by, metrics)
        if run.data.tags.get(KIND_TAG, "run") == "run" and run.data.tags.get(CURRENT_TAG) != "false"
    ]
    for key in (*by, *pooled):
        _require(key, "param", name, (known for run in runs for known in _settings(run)))
    for metric in metrics:
        _require(metric.name, "metric", name, (known for run in runs for known in run.data.metrics))

    named = [run for run in runs if _settings(run).keys() >= set(by)]
    if not named:
        raise InputError(f"No run of '{name}' has all of {', '.join(by)}.")
    # Our own variants are defined by content, so a path among their params may differ freely.
    is_ours = all(KIND_TAG in run.data.tags for run in named)
    params = [run.data.params for run in named]
    settings = [*(OUR_VARIANT_PARAMS if is_ours else param_settings(params, by)), *pooled]
    listed = [
        ListedRun(
            _result(client, run, metrics),
            variant=tuple(_settings(run)[key] for key in layout.by),
            seed=tuple(_seeds(run)) if _seed_number(run) is not None else None,
            settings={key: value for key, value in _settings(run).items() if key in settings},
            clocks={"start": run.info.start_time} if run.info.start_time else {},
            column=name_of(layout.across, [_settings(run)[key] for key in layout.across]),
        )
        for run in named
    ]
    warnings = []
    if without := len(runs) - len(named):
        warnings.append(f"Left out {without} of {len(runs)} runs, which lack {' or '.join(by)}.")
    study = replace(study, notes=[LAST_VALUE], warnings=warnings)
    return with_runs(study, listed, layout, judging.base)


def _all_runs(
    client: "MlflowClient", name: str, filter_string: str
) -> tuple[list["Run"], set[str]]:
    """Deleted ones too, as a parent may hold its children's params; and the ids that are wanted."""
    from mlflow.entities import ViewType

    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        known = [experiment.name for experiment in client.search_experiments()]
        raise InputError(f"There is no experiment '{name}'. {suggestion(name, known)}")
    if experiment.lifecycle_stage != "active":
        raise InputError(f"The experiment '{name}' is deleted. Restore it in MLflow first.")

    def search(query: str) -> Iterator["Run"]:
        token = None
        while True:
            page = client.search_runs(
                [experiment.experiment_id], query, ViewType.ALL, page_token=token
            )
            yield from page
            if not (token := page.token):
                return

    runs = sorted(search(""), key=lambda run: (run.info.start_time or 0, run.info.run_id))
    passing = search(filter_string) if filter_string else runs
    wanted = {run.info.run_id for run in passing if run.info.lifecycle_stage == "active"}
    if not wanted:
        raise InputError(f"'{name}' has no runs{' that pass --filter' if filter_string else ''}.")
    return runs, wanted


def _unnested(
    runs: Sequence["Run"], wanted: set[str], by: Sequence[str], metrics: Sequence[Metric]
) -> list["Run"]:
    """A child takes its parents' params. Of a parent and its children, only one level counts."""
    children: dict[str | None, list[Run]] = defaultdict(list)
    known = {run.info.run_id for run in runs}
    for run in runs:
        parent = run.data.tags.get(PARENT_TAG)
        children[parent if parent in known else None].append(run)

    def is_scored(run: "Run") -> bool:
        return any(metric.name in run.data.metrics for metric in metrics)

    def counted(run: "Run", is_wanted: bool) -> list["Run"]:
        own = children[run.info.run_id]
        varies = any(_seeds(x) not in ([], _seeds(run)) or _differs(x, run, by) for x in own)
        # A filter that only the parent can pass, as on its params, speaks for its children.
        handed_down = is_wanted and not any(x.info.run_id in wanted for x in own)
        below = []
        for child in own:
            child.data.params.update(run.data.params | child.data.params)
            child.data.tags.update(run.data.tags | child.data.tags)
            is_active = child.info.lifecycle_stage == "active"
            below += counted(child, child.info.run_id in wanted or (handed_down and is_active))
        are_its_parts = not varies and (bool(_seeds(run)) or not any(map(is_scored, below)))
        if own and not (is_scored(run) and are_its_parts):
            return below
        return [run] if is_wanted else []

    kept = {
        x.info.run_id for top in children[None] for x in counted(top, top.info.run_id in wanted)
    }
    return [run for run in runs if run.info.run_id in kept]


def _differs(child: "Run", parent: "Run", keys: Sequence[str]) -> bool:
    own, inherited = _settings(child), _settings(parent)
    return any(key in own and own[key] != inherited.get(key) for key in keys)


def _settings(run: "Run") -> dict[str, str]:
    return {**{f"tags.{key}": value for key, value in run.data.tags.items()}, **run.data.params}


def _require(key: str, kind: str, experiment: str, keys: Iterable[str]) -> None:
    if key not in (known := set(keys)):
        offered = sorted(other for other in known if not other.startswith("tags.mlflow."))
        raise InputError(
            f"No run of '{experiment}' has the {kind} '{key}'. {suggestion(key, offered)}"
        )


def _seeds(run: "Run") -> list[str]:
    return [value for key, value in sorted(run.data.params.items()) if SEED.search(key)]


def _seed_number(run: "Run") -> int | None:
    return next((int(seed) for seed in _seeds(run) if seed.removeprefix("-").isdecimal()), None)


def _status(run: "Run") -> tuple[Status, str | None]:
    """With the cause, for a run that failed."""
    if run.info.status not in STATUSES:
        return "failed", f"MLflow has it as {run.info.status}."
    # A program that catches its time limit, or prunes a trial, still ends its run as FINISHED.
    for key, value in _settings(run).items():
        if is_status_column(key) and (status := status_in(key, value)) in ("failed", "diverged"):
            return status, f"Its {key} is {value}."
    return STATUSES[run.info.status], None


def _result(client: "MlflowClient", run: "Run", metrics: Sequence[Metric]) -> RunResult:
    logged = {m.name: run.data.metrics[m.name] for m in metrics if m.name in run.data.metrics}
    scores = {name: value for name, value in logged.items() if abs(value) < LARGEST_FINITE}
    status, error = _status(run)
    if broken := [name for name in logged if name not in scores]:
        status, error = "diverged", f"{broken[0]} is not finite."
    elif status == "finished" and not scores:
        status, error = "failed", f"It logged no {' or '.join(m.name for m in metrics)}."
    return RunResult(
        id=run.info.run_id,
        seed=_seed_number(run),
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
