"""Brings MLflow up to date with the run folders. Safe to repeat, and to kill at any point."""

from typing import TYPE_CHECKING

from ablations.planning.entries import Entry, entries, tuning_title
from ablations.planning.reading import curves, split_metrics
from ablations.records.digest import digest
from ablations.records.plan import Plan
from ablations.report.printable import settings
from ablations.report.sheets import sheet_of
from ablations.store.folders import RunRecord
from ablations.store.store import Store
from ablations.tracking.databases import artifact_location
from ablations.tracking.mlflow_experiment import KIND_TAG, STATUS_TAG, Experiment

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from ablations.analysis.table import Table

_STATES = {
    "running": "RUNNING",
    "finished": "FINISHED",
    "pending": "KILLED",
    "pruned": "KILLED",
    "diverged": "FAILED",
    "failed": "FAILED",
}


def _final_scores(record: RunRecord) -> dict[str, float]:
    tested = record.splits["test"].metrics if "test" in record.splits else {}
    return {
        **split_metrics(record, "valid"),
        **{f"test_{name}": value for name, value in tested.items()},
        **({"parameters": record.parameters} if record.parameters else {}),
    }


class MlflowMirror:
    def __init__(self, store: Store, client: "MlflowClient", is_local: bool) -> None:
        self._store, self._client, self._is_local = store, client, is_local
        self._experiments: dict[str, Experiment] = {}
        self._settled: set[str] = set()
        self.failed_upload: Exception | None = None
        """It holds up no other run, and its own stays open for the next try."""

    @property
    def logged(self) -> int:
        return len(self._settled)

    def experiment(self, plan: Plan, title: str) -> Experiment:
        if title not in self._experiments:
            location = artifact_location(self._store, title) if self._is_local else None
            self._experiments[title] = Experiment(self._client, title, plan.name, location)
        return self._experiments[title]

    def sync(self, plan: Plan) -> None:
        wanted = list(entries(plan))
        keys = {entry.key for entry in wanted}
        self.experiment(plan, plan.title).leave_behind("run", keys)
        if plan.tune:
            self.experiment(plan, tuning_title(plan)).leave_behind("trial", keys)
        begun = {path.name for path in self._store.root.glob("runs/*")}
        for entry in wanted:
            if entry.key not in self._settled and entry.run.training_id in begun:
                self._sync_entry(self.experiment(plan, entry.experiment), entry)

    def _sync_entry(self, experiment: Experiment, entry: Entry) -> None:
        folder = self._store.folder(entry.run)
        # In this order, so that a run that ends just now is never taken for a stopped one.
        status: str = folder.unfinished_status()
        if record := folder.record():
            status = record.status
        tags = {
            "ablate.id": entry.run.id,
            "ablate.training_id": entry.run.training_id,
            "ablate.row": entry.row.name,
            "ablate.changes": settings(entry.row.changes)[:5000],
            KIND_TAG: "run" if entry.trial_params is None else "trial",
        }
        version = folder.training.attempt() or ""
        if status == "pending" and entry.key not in experiment.runs:
            return
        run = experiment.open(entry.key, version, entry.name, tags, record.seconds if record else 0)
        if record is None or run.tags.get(STATUS_TAG) != status:
            params = {key: x for key, x in entry.setup.config.items() if x is not None}
            points = curves(folder.training)
            if record and status == "finished":
                scores = _final_scores(record)
                # A user's module logs its metric as a curve too; the final score is the last word.
                points = [
                    {
                        k: x
                        for k, x in point.items()
                        if k not in scores or point["step"] < record.steps
                    }
                    for point in points
                ]
                points.append({**scores, "step": record.steps})
            experiment.log(run, {**params, "seed": entry.run.seed, "row": entry.row.name}, points)
            try:
                for split in record.splits if record else ():
                    if folder.outputs_file(split).exists():
                        self._client.log_artifact(run.id, str(folder.outputs_file(split)))
            except Exception as error:
                self.failed_upload = error
                experiment.end(run, _STATES[status])
                return
            cause = record.cause if record else folder.failure()
            if cause or "ablate.cause" in run.tags:
                experiment.tag(run, "ablate.cause", cause or "")
            experiment.tag(run, STATUS_TAG, status)
        experiment.end(run, _STATES[status])
        if record:
            self._settled.add(entry.key)

    def remove(self, plan: Plan, title: str) -> list[str]:
        """Deletes our runs, and the experiment unless it holds others. Returns the runs' ids."""
        found = self._client.get_experiment_by_name(title)
        if found is None:
            return []
        experiment = self.experiment(plan, title)
        ids = [run.id for run in experiment.runs.values()]
        for key in list(experiment.runs):
            experiment.discard(key)
        if not self._client.search_runs([experiment.id], max_results=1):
            self._client.delete_experiment(experiment.id)
        del self._experiments[title]
        return ids

    def publish(self, plan: Plan, table: "Table") -> None:
        """The UI cannot draw intervals, so each row's are a run, and the report is an artifact."""
        from ablations.report.formats import render
        from ablations.report.page import render_page

        experiment = self.experiment(plan, plan.title)
        keys = ["report"]
        for row in table.rows:
            scores = {
                f"{name}_{part}": value
                for name, score in row.scores.items()
                for part in ("mean", "sd", "n", "delta", "low", "high", "p")
                if score.n and (value := getattr(score, part)) is not None
            }
            if not scores:
                continue
            verdicts = {f"{name}_verdict": x.verdict for name, x in row.scores.items() if x.verdict}
            params = {"row": row.name, "split": plan.split, **verdicts}
            keys.append(f"summary {row.name}")
            name, version = f"{row.name} / summary", digest([scores, params])
            run = experiment.open(keys[-1], version, name, {KIND_TAG: "summary"})
            experiment.log(run, params, [{**scores, "step": 0}])
            experiment.end(run, "FINISHED")
        markdown = render(sheet := sheet_of(table), "markdown")
        run = experiment.open("report", digest(markdown), "report", {KIND_TAG: "summary"})
        if run.state != "FINISHED":
            self._client.log_text(run.id, render_page(sheet), "report.html")
            self._client.log_text(run.id, markdown, "table.md")
            experiment.end(run, "FINISHED")
        for key, stale in list(experiment.runs.items()):
            if stale.tags.get(KIND_TAG) == "summary" and key not in keys:
                experiment.discard(key)
