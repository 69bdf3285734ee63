"""The descriptions that MLflow shows, in Markdown. Users' text is always set as code."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from ablations.planning.entries import Entry
from ablations.report.printable import printable, settings
from ablations.store.store import Store
from ablations.tasks.abilities import Serves
from ablations.tasks.registry import task_of
from ablations.tracking.mlflow.experiment import Experiment
from ablations.tracking.mlflow.views import view_path

_LONGEST_CHANGES = 1500
_RUNS_PER_PAGE = 100


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}"


def changes_note(row: str, changes: Mapping[str, Any], tuned: Mapping[str, Any]) -> str:
    what = (
        f"changes {_code(settings(changes)[:_LONGEST_CHANGES])}" if changes else "changes nothing"
    )
    search = f", with {_code(settings(tuned)[:_LONGEST_CHANGES])} from its search" if tuned else ""
    return f"The variant {_code(row)} {what}{search}."


def views_note(experiment: Experiment, *views: str) -> str:
    links = (f"[{view}]({view_path(experiment, view)})" for view in views)
    return f"Views: {' · '.join(links)}"


def study_note(experiment: Experiment, runs: int) -> str:
    """Sorted by a score, the first page holds the best runs, whose means flatter each variant."""
    more = f" Charts average only the first {_RUNS_PER_PAGE} runs until you press Load more."
    return f"{views_note(experiment, 'rows', 'runs', 'curves')}.{more * (runs > _RUNS_PER_PAGE)}"


def model_note(entry: Entry) -> str:
    changes = changes_note(entry.row.name, entry.row.changes, entry.trial_params or entry.row.tuned)
    return f"{changes} `predict` takes a list of texts. The source run has the scores."


def run_note(store: Store, entry: Entry, experiment: Experiment, model_id: str | None) -> str:
    """A run has a `model_id` once it can be used."""
    training = store.folder(entry.run).training
    views = ("rows", "runs", "curves") if entry.trial_params is None else ("trials",)
    tuned = entry.trial_params or entry.row.tuned
    kept = "weights and log are" if training.weights.exists() else "log is"
    note = (
        f"{changes_note(entry.row.name, entry.row.changes, tuned)} "
        f"The run's {kept} in {_code(str(training.path))}. {views_note(experiment, *views)}"
    )
    if model_id is None or not isinstance(task := task_of(entry.setup), Serves):
        return note
    flag = f"--store {shlex.quote(str(store.root))}"
    uses = [f"{use.format(run=entry.run.id)} {flag}" for use in task.usage]
    uses.append(f'mlflow.pyfunc.load_model("models:/{model_id}").predict(["Some text."])')
    return "\n".join([note, "", *(f"- {_code(use)}" for use in uses)])
