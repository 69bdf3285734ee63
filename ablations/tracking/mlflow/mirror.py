"""Brings MLflow up to date with the run folders. Safe to repeat, and to kill at any point."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ablations.planning.entries import Entry, entries, tuning_title
from ablations.planning.results import curves
from ablations.records.digest import digest
from ablations.records.plan import Plan, Setup
from ablations.redaction import Secrets
from ablations.report.printable import settings
from ablations.store.store import Store
from ablations.tasks.abilities import ScoresText, Serves
from ablations.tasks.registry import task_of
from ablations.tracking.databases import artifact_location
from ablations.tracking.mlflow.aliases import add_aliases, read_aliases
from ablations.tracking.mlflow.experiment import (
    CHANGES_TAG,
    COLOUR_TAG,
    DRAWN_TAG,
    FILES_TAG,
    ID_TAG,
    KIND_TAG,
    NOTE_TAG,
    ROW_TAG,
    STATUS_TAG,
    Experiment,
    Mirrored,
    experiment_name,
)
from ablations.tracking.mlflow.files import log_ending, log_files
from ablations.tracking.mlflow.notes import run_note, views_note
from ablations.tracking.mlflow.points import Endings, with_scores, without_scores
from ablations.tracking.mlflow.views import (
    LABEL_TAG,
    OUTCOME_TAG,
    colour,
    row_label,
    study_views,
    tuning_views,
)
from ablations.tracking.mlflow_model import log_model

if TYPE_CHECKING:
    from mlflow import MlflowClient

_STATES = {
    "running": "RUNNING",
    "finished": "FINISHED",
    "pending": "KILLED",
    "pruned": "FINISHED",  # any other state looks like a crash
    "diverged": "FAILED",
    "failed": "FAILED",
}
_SCORELESS = ("pruned", "diverged", "failed")
ENDED = ("finished", *_SCORELESS)


def _dataset_name(setup: Setup) -> str:
    """Where a user's code loads its own data, the label names that code."""
    is_code = setup.task in ("command", "function", "module") and "datamodule" not in setup.config
    return str(setup.config.get("data.version") or "") if is_code else setup.data_label


def _log_dataset(setup: Setup, experiment: Experiment, run: Mirrored) -> None:
    from mlflow.entities import Dataset, DatasetInput

    if (name := _dataset_name(setup)) and not run.has_dataset:
        parts = (setup.training_identity, setup.evaluation_identity)
        identity = [part.get(key) for part in parts for key in ("data", "data.version")]
        source = {key: x for key, x in setup.config.items() if key.startswith("data.") and x}
        dataset = Dataset(name[:500], digest(identity), "ablate", json.dumps(source))
        experiment.client.log_inputs(run.id, [DatasetInput(dataset)])
        run.has_dataset = True


def _tags(plan: Plan, entry: Entry, status: str) -> dict[str, str]:
    return {
        ID_TAG: entry.run.id,
        "ablate.training_id": entry.run.training_id,
        ROW_TAG: entry.row.name,
        LABEL_TAG: row_label(entry.row),
        CHANGES_TAG: settings(entry.row.changes),
        KIND_TAG: "run" if entry.trial_params is None else "trial",
        COLOUR_TAG: colour(plan, entry.row),
        DRAWN_TAG: "false" if status == "finished" else "true",  # then it is in its variant's mean
        "mlflow.source.name": plan.source,
        "mlflow.source.type": "LOCAL",
    }


def _params(entry: Entry) -> dict[str, Any]:
    own = {"seed": entry.run.seed, "row": entry.row.name, "setting": entry.row.setting}
    return {key: x for key, x in (entry.setup.config | own).items() if x is not None}


def _outcome(entry: Entry, status: str) -> str:
    if status == "finished" and entry.trial_params == entry.row.tuned:
        return "winner"
    return "stopped" if status == "pending" else status


class MlflowMirror:
    def __init__(self, store: Store, client: "MlflowClient", is_local: bool) -> None:
        self._store, self._client, self._is_local = store, client, is_local
        self._experiments: dict[str, Experiment] = {}
        self._aliases = read_aliases(store)
        self._texts: dict[str, Sequence[tuple[str, str]]] = {}
        self.logged = 0
        """How many runs have ended and are whole in MLflow."""
        self.failed_upload: Exception | None = None
        """It holds up no other run, and its own stays open for the next try."""

    def experiment(self, plan: Plan, title: str) -> Experiment:
        if title not in self._experiments:
            location = artifact_location(self._store, title) if self._is_local else None
            self._experiments[title] = Experiment(self._client, title, plan.name, location)
            self._remember_ids(*self._experiments[title].runs.values())
        return self._experiments[title]

    def sync(self, plan: Plan, secrets: Secrets) -> tuple[str | None, ...]:
        """Returns each run's status, which changes whenever the table may."""
        wanted = list(entries(plan))
        keys = {entry.key for entry in wanted}
        self.experiment(plan, plan.title).leave_behind("run", keys)
        if plan.tune:
            (search := self.experiment(plan, tuning_title(plan))).leave_behind("trial", keys)
            search.annotate({**tuning_views(plan), NOTE_TAG: views_note(search, "trials")})
        begun = {path.name for path in self._store.root.glob("runs/*")}
        statuses = []
        for entry in wanted:
            experiment = self.experiment(plan, entry.experiment)
            run = experiment.runs.get(entry.key)
            if not (run and run.settled) and entry.run.training_id in begun:
                run = self._sync_entry(plan, experiment, entry, secrets)
            statuses.append(run.tags.get(STATUS_TAG) if run and run.state != "RUNNING" else None)
        return tuple(statuses)

    def prepare_views(self, plan: Plan) -> None:
        """After the table, whose curves decide on the charts."""
        study = self.experiment(plan, plan.title)
        note = views_note(study, "rows", "runs", "curves")
        study.annotate({**study_views(plan, study), NOTE_TAG: note})

    def _sync_entry(
        self, plan: Plan, experiment: Experiment, entry: Entry, secrets: Secrets
    ) -> Mirrored | None:
        folder = self._store.folder(entry.run)
        # The record is read again, so that a run that ends just now is not taken for a stopped one.
        status: str = "" if (record := folder.record()) else folder.unfinished_status()
        if record := record or folder.record():
            status = record.status
        held = experiment.runs.get(entry.key)
        if status == "pending" and not held:
            return None
        if held and held.tags.get(STATUS_TAG) == "failed" != status:
            experiment.discard(entry.key)  # its curves have ended
        version, tags = folder.training.attempt() or "", _tags(plan, entry, status)
        run = experiment.open(entry.key, version, entry.name, tags, record.seconds if record else 0)
        self._remember_ids(run)
        cause = secrets.hide((record.cause if record else folder.failure()) or "")
        trouble = ": ".join(filter(None, [status, cause])) if status in _SCORELESS else ""
        has_weights = status == "finished" and folder.training.weights.exists()
        has_model = has_weights and isinstance(task_of(entry.setup), Serves)
        # A model names the store, so a move calls for new files.
        files = digest([bool(record), has_model and str(self._store.root), trouble])
        is_news = run.tags.get(FILES_TAG) != files
        if record is None or is_news:
            points, endings = curves(folder.training), Endings()
            if trouble:
                points, endings = without_scores(points, run, plan)
            elif record:
                points, endings = with_scores(points, record, plan)
            experiment.log(run, _params(entry), points, endings)
        _log_dataset(entry.setup, experiment, run)
        try:
            if is_news or (has_model and run.id not in experiment.models):
                log_files(entry, folder, self._split_texts, experiment, run)
                if trouble:
                    log_ending(folder, secrets, experiment, run)
                if record and has_model:
                    log_model(self._store, entry, experiment, run, record.steps)
        except Exception as error:
            self.failed_upload = error
        else:
            model_id = experiment.models[run.id].model_id if has_model else None
            ending = {
                NOTE_TAG: run_note(self._store, entry, experiment, model_id, trouble),
                "ablate.cause": cause,
                OUTCOME_TAG: trouble or _outcome(entry, status),
                FILES_TAG: files,
                STATUS_TAG: status,
            }
            experiment.tag(run, ending)
            # Until its search has ended, a finished trial may still turn out to have won.
            run.settled = bool(record and (trouble or entry.row.runs))
            self.logged += run.settled
        experiment.end(run, _STATES[status])
        return run

    def _split_texts(self, setup: Setup, split: str) -> Sequence[tuple[str, str]]:
        if not isinstance(task := task_of(setup), ScoresText):
            return []
        if (key := digest([setup.corpus, setup.evaluation_identity, split])) not in self._texts:
            self._texts[key] = task.texts(setup, self._store.cache, split)
        return self._texts[key]

    def _remember_ids(self, *runs: Mirrored) -> None:
        ours = (run for run in runs if ID_TAG in run.tags and run.id not in self._aliases)
        add_aliases(self._store, news := {run.id: run.tags[ID_TAG] for run in ours})
        self._aliases |= news

    def _existing(self, plan: Plan, title: str) -> Experiment | None:
        found = self._client.get_experiment_by_name(experiment_name(self._client, title))
        return None if found is None else self.experiment(plan, title)

    def artifact_folders(self, plan: Plan, title: str) -> list[str]:
        if (experiment := self._existing(plan, title)) is None:
            return []
        models = [f"models/{model.model_id}" for model in experiment.models.values()]
        return [*(run.id for run in experiment.runs.values()), *models]

    def remove(self, plan: Plan, title: str) -> None:
        """Deletes our runs, and the experiment unless it holds others."""
        if (experiment := self._existing(plan, title)) is None:
            return
        for key in list(experiment.runs):
            experiment.discard(key)
        if not self._client.search_runs([experiment.id], max_results=1):
            self._client.delete_experiment(experiment.id)
        del self._experiments[title]
