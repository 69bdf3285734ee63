"""Prepared views of an experiment, and the links that open them.

Left alone, MLflow lists runs by name, date and duration. A view is an experiment's tag that holds
the state of the page, as its own Share button saves it.
"""

import base64
import colorsys
import json
import zlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ablations.records.plan import Plan, PlannedMetric, PlannedRow
from ablations.records.results import EVALUATION_SETS, VALIDATION
from ablations.report.printable import settings
from ablations.tracking.mlflow.experiment import (
    CHANGES_TAG,
    CURRENT_TAG,
    DRAWN_TAG,
    KIND_TAG,
    ROW_TAG,
    Experiment,
    legal_name,
)
from ablations.tracking.mlflow.points import UNFINISHED

SEEDS_TAG, LABEL_TAG, OUTCOME_TAG = "seeds", "row", "status"
"""Short, because a view shows them."""
_MOST_METRICS, _MOST_KEYS, _MOST_CURVES = 8, 20, 8
"""They keep a view within the length of a tag."""
_PIXELS_PER_LETTER, _WIDEST = 6.8, 260
_GOLDEN_ANGLE = 0.381966

View = dict[str, Any]


def verdict_tag(metric: str) -> str:
    return legal_name(f"{metric} verdict")


def mean_key(metric: str) -> str:
    """Of the mean as the table prints it, since MLflow shows every digit that it is given."""
    return f"{metric} mean"


def colour(plan: Plan, row: PlannedRow) -> str:
    """MLflow would pick at random. Each next hue lies in the widest gap that the others leave."""
    n = [other.name for other in plan.rows].index(row.name)
    parts = colorsys.hls_to_rgb((0.58 + n * _GOLDEN_ANGLE) % 1, (0.42, 0.55, 0.3)[n // 3 % 3], 0.75)
    return f"#{bytes(round(255 * part) for part in parts).hex()}"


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
    names = [metric.name for metric in metrics]
    if plan.average or len(plan.benchmarks) > 1:
        names = [f"{x.name}_average" for x in metrics if plan.average or not x.cost] + names
    names = names[:_MOST_METRICS]
    drawn = (run for run in experiment.runs.values() if run.tags.get(DRAWN_TAG) == "true")
    curves = {key for run in drawn for key, metric in run.latest.items() if metric.step}
    charts = _charts(plan, curves, names)
    return _tags(rows=_rows(plan, experiment, metrics[0], names), runs=runs, curves=charts)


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


def _rows(plan: Plan, experiment: Experiment, first: PlannedMetric, names: Sequence[str]) -> View:
    summaries = [run for run in experiment.runs.values() if run.tags.get(KIND_TAG) == "summary"]

    def words(tag: str) -> dict[str, int]:
        letters = max(map(len, [tag, *(run.tags.get(tag, "") for run in summaries)]))
        return {_column("tags", tag): round(35 + _PIXELS_PER_LETTER * letters)}

    columns = words(OUTCOME_TAG) | words(SEEDS_TAG)
    for name in names:
        columns[_column("metrics", mean_key(name))] = _width(mean_key(name), padding=50)
        columns |= words(verdict_tag(name))
    # The report is a summary too, but of no variant.
    wanted = f"tags.`{KIND_TAG}` = 'summary' and tags.`{ROW_TAG}` LIKE '%'"
    return _table(plan, wanted, mean_key(names[0]), first, columns)


def _runs(
    plan: Plan, kind: str, first: PlannedMetric, scores: Sequence[str], keys: Sequence[str]
) -> View:
    columns = {_column("metrics", name): _width(name, "123.45", padding=50) for name in scores}
    columns = dict([*columns.items()][:1]) | {_column("tags", OUTCOME_TAG): _WIDEST} | columns
    for key in list(dict.fromkeys(keys))[:_MOST_KEYS]:
        columns[_column("params", key)] = _width(key, padding=40)
    columns |= {f"attributes.`{name}`": 220 for name in ("Models", "Dataset", "Source")}
    return _table(plan, f"tags.`{KIND_TAG}` = '{kind}'", scores[0], first, columns)


def _current(wanted: str) -> str:
    return f"tags.`{CURRENT_TAG}` = 'true' and {wanted}"


def _table(
    plan: Plan, wanted: str, order: str, metric: PlannedMetric, columns: Mapping[str, int]
) -> View:
    """Each line's name and changes, then `columns`. The best is on top."""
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
        "searchFilter": _current(wanted),
        "orderByKey": _column("metrics", order),
        "orderByAsc": metric.goal == "min",
        "selectedColumns": list(chosen),
        "columnOrder": list(widths),
        "columnWidths": widths,
    }


def _charts(plan: Plan, curves: Collection[str], scores: Sequence[str]) -> View:
    """MLflow adds the other metrics' charts below."""
    # Backwards, so that validation comes before training.
    losses = sorted((key for key in curves if "loss" in key.lower()), reverse=True)
    losses.sort(key=lambda key: key.startswith(UNFINISHED))
    own = [name for metric in plan.metrics if (name := legal_name(metric.name)) in curves]
    lines = [("LINE", key) for key in dict.fromkeys([*losses[:1], *own, *losses])][:_MOST_CURVES]
    bars = [("BAR", legal_name(mean_key(name))) for name in scores]
    charts = [*lines[:1], *bars[:1], *lines[1:], *bars[1:]]
    return {
        "searchFilter": _current(f"tags.`{DRAWN_TAG}` = 'true'"),
        # The page loads 100 runs at a time, and "mean" comes before "run".
        "orderByKey": _column("tags", KIND_TAG),
        "orderByAsc": True,
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [
            {"uuid": "first", "name": "Curves and scores", "display": True, "columns": 2}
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
