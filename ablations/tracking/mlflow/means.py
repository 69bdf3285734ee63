"""Each variant's mean curves, as a run.

MLflow's own groups average only the runs that its page has loaded, diverged ones included.
"""

from collections.abc import Mapping
from statistics import fmean

from ablations.analysis.measurements import finished
from ablations.analysis.table import JudgedRow
from ablations.records.digest import digest
from ablations.records.plan import Plan, PlannedRow
from ablations.report.histories import histories_of, shared_steps
from ablations.tracking.mlflow.experiment import (
    COLOUR_TAG,
    DRAWN_TAG,
    KIND_TAG,
    NOTE_TAG,
    ROW_TAG,
    Experiment,
)
from ablations.tracking.mlflow.notes import changes_note, views_note
from ablations.tracking.mlflow.views import colour, row_label


def publish_mean(
    experiment: Experiment,
    plan: Plan,
    planned: PlannedRow,
    row: JudgedRow,
    scores: Mapping[str, float],
) -> None:
    """Points cannot be taken back, so the run is replaced when another seed finishes."""
    key, runs = f"mean {planned.name}", finished(row.result)
    if not runs:
        if key in experiment.runs:
            experiment.discard(key)
        return
    name = f"{row_label(planned)} / mean of {len(runs)}"
    tags = {
        KIND_TAG: "mean",
        ROW_TAG: planned.name,
        COLOUR_TAG: colour(plan, planned),
        DRAWN_TAG: "true",
        NOTE_TAG: f"{changes_note(planned.name, planned.changes, planned.tuned)} These curves are "
        f"the mean of its finished seeds. {views_note(experiment, 'rows', 'runs', 'curves')}",
    }
    version = digest([name, scores, [(run.id, run.metrics) for run in runs]])
    mirrored = experiment.open(key, version, name, tags)
    if mirrored.state == "RUNNING":
        points = [
            {"step": step, curve: fmean(seed[step] for seed in own.finished)}
            for curve, own in histories_of(row).items()
            if len(steps := shared_steps(own.finished)) > 1
            for step in steps
        ]
        experiment.log(mirrored, {}, points, {score: (0, x) for score, x in scores.items()})
        experiment.end(mirrored, "FINISHED")
