"""The descriptions that MLflow shows, in Markdown. Users' text is always set as code."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ablations.planning.entries import Entry
from ablations.redaction import hide_passwords
from ablations.report.printable import printable, settings
from ablations.store.store import Store
from ablations.tasks.abilities import Serves
from ablations.tasks.registry import task_of
from ablations.tracking.mlflow.experiment import Experiment
from ablations.tracking.mlflow.files import LOG
from ablations.tracking.mlflow.views import view_path

_LONGEST_CHANGES = 1500


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(ticks) + 1 for ticks in re.findall("`+", text))])


def _code(text: str) -> str:
    return f"{_fence(text, 1)} {printable(text)} {_fence(text, 1)}"


def changes_note(row: str, changes: Mapping[str, Any], tuned: Mapping[str, Any]) -> str:
    what = (
        f"changes {_code(settings(changes)[:_LONGEST_CHANGES])}" if changes else "changes nothing"
    )
    search = f", with {_code(settings(tuned)[:_LONGEST_CHANGES])} from tuning" if tuned else ""
    return f"The variant {_code(row)} {what}{search}."


def views_note(experiment: Experiment, *views: str) -> str:
    links = (f"[{view}]({view_path(experiment, view)})" for view in views)
    return f"Views: {' · '.join(links)}"


def warnings_note(warnings: Sequence[str]) -> str:
    return "".join(f"\n\n**Warning:** {_code(warning)}" for warning in warnings)


def model_note(entry: Entry) -> str:
    changes = changes_note(entry.row.name, entry.row.changes, entry.trial_params or entry.row.tuned)
    return f"{changes} `predict` takes a list of texts. The source run has the scores."


def run_note(
    store: Store, entry: Entry, experiment: Experiment, model_id: str | None, trouble: str
) -> str:
    """A run has a `model_id` once it can be used. `trouble` says why it has no score."""
    training = store.folder(entry.run).training
    views = ("rows", "runs", "curves") if entry.trial_params is None else ("trials",)
    tuned = entry.trial_params or entry.row.tuned
    kept = "weights and log are" if training.weights.exists() else "log is"
    note = (
        f"{changes_note(entry.row.name, entry.row.changes, tuned)} "
        f"The run's {kept} in {_code(str(training.path))}. {views_note(experiment, *views)}"
    )
    if trouble:
        cause = _code(trouble[:_LONGEST_CHANGES])
        return f"**No score.** The artifact `{LOG}` has the end of its log. {cause}\n\n{note}"
    if model_id is None or not isinstance(task := task_of(entry.setup), Serves):
        return note
    flag = f"--store {shlex.quote(str(store.root))}"
    uses = (f"- {_code(f'{use.format(run=entry.run.id)} {flag}')}" for use in task.usage)
    return "\n".join([note, "", _snippet(experiment.client.tracking_uri, model_id), "", *uses])


def _snippet(tracking_uri: str, model_id: str) -> str:
    """For a new Python session, in any folder. Its reader has their own user and password."""
    uri = hide_passwords(re.sub(r"^([\w+]+://)[^/].*@", r"\1", tracking_uri))
    code = (
        f"import mlflow\nmlflow.set_tracking_uri({uri!r})\n"
        f'model = mlflow.pyfunc.load_model("models:/{model_id}")\n'
        'print(model.predict(["Some text."]))'
    )
    return f"{_fence(code, 3)}\n{code}\n{_fence(code, 3)}"
