"""Prepared views of an experiment, and the links that open them.

Left alone, MLflow lists runs by name, date and duration. A view is an experiment's tag that holds
the state of the page, as its own Share button saves it.
"""

import base64
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ablations.records.plan import Plan, PlannedMetric, PlannedRow
from ablations.records.results import EVALUATION_SETS, VALIDATION
from ablations.report.printable import settings
from ablations.tracking.mlflow.experiment import (
    CHANGES_TAG,
    CURRENT_TAG,
    ID_TAG,
    KIND_TAG,
    Experiment,
    legal_name,
)

SEEDS_TAG, LABEL_TAG = "seeds", "row"
"""Short, because a view shows them."""
_MOST_METRICS, _MOST_KEYS, _MOST_CURVES, _MOST_FOLDED = 8, 20, 6, 40
"""They keep a view within the length of a tag."""
_RUNS_PER_PAGE = 100
_PIXELS_PER_LETTER, _WIDEST = 6.8, 260

View = dict[str, Any]


def verdict_tag(metric: str) -> str:
    return legal_name(f"{metric} verdict")


def view_path(experiment: Experiment, view: str) -> str:
    """Without `workflowType`, an experiment opens in the GenAI view, which hides the runs."""
    charts = "&compareRunsMode=CHART" if view == "curves" else ""
    query = f"workflowType=machine_learning&viewStateShareKey={view}{charts}"
    return f"#/experiments/{experiment.id}/runs?{query}"


def report_path(experiment: Experiment, run_id: str) -> str:
    run = f"#/experiments/{experiment.id}/runs/{run_id}"
    return f"{run}/artifacts/report.html?workflowType=machine_learning"


def row_label(row: PlannedRow) -> str:
    """Names the variant's line in a chart."""
    changes = settings(row.changes)
    return f"{row.name} ({changes})" if changes not in ("", row.name) else row.name


def study_views(plan: Plan, experiment: Experiment) -> dict[str, str]:
    judged = {*plan.margins, *plan.settle}
    metrics = [x for x in plan.metrics if not x.extra and (not x.cost or x.name in judged)]
    metrics = (metrics or plan.metrics)[:_MOST_METRICS]
    # A run logs its scores on any set but the validation split under that set's name.
    prefixes = {x: f"{x}_" for x in (*EVALUATION_SETS, plan.split) if x != VALIDATION}
    scores = [x.name if x.cost else prefixes.get(plan.split, "") + x.name for x in metrics]
    keys = [key for row in plan.rows for key in (*row.changes, *row.tuned)]
    bases = [own.rows[0].setup.config for own in plan.by_setting().values()]
    keys += [key for base in bases for key, value in base.items() if bases[0].get(key) != value]
    runs = _runs(plan, "run", metrics[0], scores, keys)
    trained = (run for run in experiment.runs.values() if ID_TAG in run.tags)
    others = tuple(prefixes.values())
    curves = (key for run in trained for key in run.latest if not key.startswith(others))
    charts = runs | _charts(plan, curves, scores)
    if len(plan.table_runs()) > _RUNS_PER_PAGE:
        # The charts average the runs that are loaded, and the best runs would flatter a variant.
        charts |= {"orderByKey": "attributes.start_time", "orderByAsc": True}
    return _tags(rows=_rows(plan, metrics), runs=runs, curves=charts)


def tuning_views(plan: Plan) -> dict[str, str]:
    keys = [key for row in plan.rows for trial in row.trials for key in trial.params]
    return _tags(trials=_runs(plan, "trial", plan.objective, [plan.objective.name], keys))


def _tags(**views: View) -> dict[str, str]:
    """With a name and a time, a view is also in the page's menu of views."""
    # Of any other kind, the way back from a run may lead to GenAI evaluations.
    tags = {"mlflow.experimentKind": "custom_model_development"}
    for name, view in views.items():
        state = "deflate;" + base64.b64encode(zlib.compress(json.dumps(view).encode())).decode()
        saved = {"name": name, "createdAt": 0, "state": state}
        tags[f"mlflow.sharedViewState.{name}"] = json.dumps(saved)
    return tags


def _column(kind: str, name: str) -> str:
    return f"{kind}.`{legal_name(name)}`"


def _width(*texts: str, padding: int = 25) -> int:
    return min(_WIDEST, padding + round(_PIXELS_PER_LETTER * max(map(len, texts))))


def _rows(plan: Plan, metrics: Sequence[PlannedMetric]) -> View:
    others = max(len(row.against or "") for row in plan.rows)
    letters = 32  # a verdict, and its difference
    letters += 19 if plan.margins else 0  # ", within the margin"
    letters += others + 11 if others else 0
    letters += 30 if plan.rows[0].setting else 0
    names = [metric.name for metric in metrics]
    if plan.average or len(plan.benchmarks) > 1:
        names = [f"{x.name}_average" for x in metrics if plan.average or not x.cost] + names
        letters += 40  # the tally
    columns = {}
    for name in names[:_MOST_METRICS]:
        columns[_column("metrics", f"{name}_mean")] = _width(f"{name}_mean", padding=50)
        columns[_column("tags", verdict_tag(name))] = round(20 + _PIXELS_PER_LETTER * letters)
    return _table(plan, "summary", metrics[0], columns | {_column("tags", SEEDS_TAG): 150})


def _runs(
    plan: Plan, kind: str, first: PlannedMetric, scores: Sequence[str], keys: Sequence[str]
) -> View:
    columns = {_column("metrics", name): _width(name, "123.45", padding=50) for name in scores}
    for key in list(dict.fromkeys(keys))[:_MOST_KEYS]:
        columns[_column("params", key)] = _width(key, padding=40)
    columns |= {f"attributes.`{name}`": 220 for name in ("Models", "Dataset", "Source")}
    return _table(plan, kind, first, columns)


def _table(plan: Plan, kind: str, first: PlannedMetric, columns: Mapping[str, int]) -> View:
    """Each line's name and changes, then `columns`. It is sorted by the first, the best on top."""
    changes = _width(CHANGES_TAG, *(settings(row.changes) for row in plan.rows))
    chosen = {_column("tags", CHANGES_TAG): changes, **columns}
    # MLflow always shows the date and the duration. At this width the date is its status icon.
    widths = {
        "runDateAndNestInfo": 42,
        "attributes.`Run Name`": _width(
            *(f"{row.name} / summary" for row in plan.rows), padding=40
        ),
        **chosen,
        "duration": 90,
    }
    return {
        "searchFilter": f"tags.`{CURRENT_TAG}` = 'true' and tags.`{KIND_TAG}` = '{kind}'",
        "orderByKey": next(iter(columns)),
        "orderByAsc": first.goal == "min",
        "selectedColumns": list(chosen),
        "columnOrder": list(widths),
        "columnWidths": widths,
    }


def _charts(plan: Plan, curves: Iterable[str], scores: Sequence[str]) -> View:
    """A line per variant, the mean of its seeds. MLflow adds the other metrics' charts below."""
    # Backwards, so that validation comes before training.
    losses = sorted({key for key in curves if "loss" in key.lower()}, reverse=True)[:_MOST_CURVES]
    lines = [("LINE", key) for key in losses]
    bars = [("BAR", key) for key in map(legal_name, scores) if key not in losses]
    charts = [*lines[:1], *bars[:1], *lines[1:], *bars[1:]]
    groups = (f"tag.{LABEL_TAG}.{row_label(row)}" for row in plan.rows[:_MOST_FOLDED])
    return {
        "groupBy": {
            "aggregateFunction": "average",
            "groupByKeys": [{"mode": "tag", "groupByData": LABEL_TAG}],
        },
        "groupsExpanded": dict.fromkeys(groups, False),
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [
            {"uuid": "first", "name": "Losses and scores", "display": True, "columns": 2}
        ],
        "compareRunCharts": [
            {
                "uuid": f"chart-{n}",
                "type": kind,
                "metricKey": key,
                "metricSectionId": "first",
                "scaleType": "linear",
                "xAxisKey": "step",
                "displayPoints": False,
                "useGlobalXaxisKey": True,
                "useGlobalLineSmoothing": True,
            }
            for n, (kind, key) in enumerate(charts)
        ],
    }
