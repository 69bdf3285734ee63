"""Brings MLflow up to date with the run folders. Safe to repeat, and to kill at any point."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ablations.planning.entries import Entry, entries, tuning_title
from ablations.planning.results import curves, split_metrics
from ablations.records.digest import digest
from ablations.records.plan import Plan, Setup
from ablations.records.results import VALIDATION
from ablations.report.printable import settings
from ablations.store.folders import Point, RunFolder, RunRecord
from ablations.store.store import Store
from ablations.tasks.abilities import ScoresText, Serves
from ablations.tasks.registry import task_of
from ablations.tracking.databases import artifact_location
from ablations.tracking.mlflow.aliases import add_aliases, read_aliases
from ablations.tracking.mlflow.experiment import (
    CHANGES_TAG,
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
from ablations.tracking.mlflow.files import log_files
from ablations.tracking.mlflow.notes import run_note, study_note, views_note
from ablations.tracking.mlflow.views import LABEL_TAG, row_label, study_views, tuning_views
from ablations.tracking.mlflow_model import log_model

if TYPE_CHECKING:
    from mlflow import MlflowClient

_STATES = {
    "running": "RUNNING",
    "finished": "FINISHED",
    "pending": "KILLED",
    "pruned": "KILLED",
    "diverged": "FAILED",
    "failed": "FAILED",
}


def _final_scores(record: RunRecord, benchmarks: Sequence[str]) -> dict[str, float]:
    """As `test_accuracy`, and for a benchmark `arc/accuracy`."""
    others = {
        split + ("/" if split in benchmarks else "_"): x.metrics
        for split, x in record.splits.items()
        if split != VALIDATION
    }
    return {
        **split_metrics(record, VALIDATION),
        **{prefix + name: x for prefix, own in others.items() for name, x in own.items()},
        **({"parameters": record.parameters} if record.parameters else {}),
    }


def _points(folder: RunFolder, record: RunRecord | None, benchmarks: Sequence[str]) -> list[Point]:
    points = curves(folder.training)
    if record is None or record.status != "finished":
        return points
    scores = _final_scores(record, benchmarks)
    # A user's module logs its metric as a curve too; the final score is the last word.
    earlier = (
        {key: x for key, x in point.items() if key not in scores or point["step"] < record.steps}
        for point in points
    )
    return [*earlier, {**scores, "step": record.steps}]


def _log_dataset(setup: Setup, experiment: Experiment, run: Mirrored) -> None:
    from mlflow.entities import Dataset, DatasetInput

    if setup.data_label and not run.has_dataset:
        parts = (setup.training_identity, setup.evaluation_identity)
        identity = [part.get(key) for part in parts for key in ("data", "data.version")]
        source = {key: x for key, x in setup.config.items() if key.startswith("data.") and x}
        dataset = Dataset(setup.data_label[:500], digest(identity), "ablate", json.dumps(source))
        experiment.client.log_inputs(run.id, [DatasetInput(dataset)])
        run.has_dataset = True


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

    def sync(self, plan: Plan) -> tuple[str | None, ...]:
        """Returns how each run stands, which changes whenever the table may."""
        wanted = list(entries(plan))
        keys = {entry.key for entry in wanted}
        (study := self.experiment(plan, plan.title)).leave_behind("run", keys)
        if plan.tune:
            (search := self.experiment(plan, tuning_title(plan))).leave_behind("trial", keys)
            search.annotate({**tuning_views(plan), NOTE_TAG: views_note(search, "trials")})
        begun = {path.name for path in self._store.root.glob("runs/*")}
        standing = []
        for entry in wanted:
            experiment = self.experiment(plan, entry.experiment)
            run = experiment.runs.get(entry.key)
            if not (run and run.settled) and entry.run.training_id in begun:
                run = self._sync_entry(plan, experiment, entry)
            standing.append(run.state if run and run.state != "RUNNING" else None)
        note = study_note(study, sum(len(row.runs) for row in plan.rows))
        study.annotate({**study_views(plan, study), NOTE_TAG: note})
        return tuple(standing)

    def _sync_entry(self, plan: Plan, experiment: Experiment, entry: Entry) -> Mirrored | None:
        folder = self._store.folder(entry.run)
        # In this order, so that a run that ends just now is never taken for a stopped one.
        status: str = folder.unfinished_status()
        if record := folder.record():
            status = record.status
        if status == "pending" and entry.key not in experiment.runs:
            return None
        tags = {
            ID_TAG: entry.run.id,
            "ablate.training_id": entry.run.training_id,
            ROW_TAG: entry.row.name,
            LABEL_TAG: row_label(entry.row),
            CHANGES_TAG: settings(entry.row.changes),
            KIND_TAG: "run" if entry.trial_params is None else "trial",
            "mlflow.source.name": plan.source,
            "mlflow.source.type": "LOCAL",
        }
        version = folder.training.attempt() or ""
        run = experiment.open(entry.key, version, entry.name, tags, record.seconds if record else 0)
        self._remember_ids(run)
        if record is None or run.tags.get(STATUS_TAG) != status:
            params = {key: x for key, x in entry.setup.config.items() if x is not None}
            params |= {"seed": entry.run.seed, "row": entry.row.name}
            if entry.row.setting is not None:
                params["setting"] = entry.row.setting
            experiment.log(run, params, _points(folder, record, plan.benchmarks))
        _log_dataset(entry.setup, experiment, run)
        has_weights = status == "finished" and folder.training.weights.exists()
        has_model = has_weights and isinstance(task_of(entry.setup), Serves)
        # A model names the store, so a move calls for new files.
        files = digest([bool(record), has_model and str(self._store.root)])
        try:
            if run.tags.get(FILES_TAG) != files or (has_model and run.id not in experiment.models):
                log_files(entry, folder, self._split_texts, experiment, run)
                if record and has_model:
                    log_model(self._store, entry, experiment, run, record.steps)
        except Exception as error:
            self.failed_upload = error
        else:
            model_id = experiment.models[run.id].model_id if has_model else None
            ending = {
                NOTE_TAG: run_note(self._store, entry, experiment, model_id),
                "ablate.cause": (record.cause if record else folder.failure()) or "",
                FILES_TAG: files,
                STATUS_TAG: status,
            }
            experiment.tag(run, ending)
            run.settled = bool(record)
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
