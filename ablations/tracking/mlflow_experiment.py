"""One MLflow experiment of ours. Runs that we did not make are never touched."""

import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ablations.records.digest import digest
from ablations.report.printable import setting
from ablations.tracking.databases import STUDY_TAG

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

KEY_TAG, VERSION_TAG, KIND_TAG = "ablate.key", "ablate.version", "ablate.kind"
CURRENT_TAG, STATUS_TAG = "ablate.current", "ablate.status"
_METRICS_PER_BATCH = 800


def legal_name(name: str) -> str:
    """One name that MLflow refuses would drop its whole batch."""
    legal = re.sub(r"[^\w\-./ ]|^[./]+|/+$|/[./]+", "_", name)[:200]
    return name if legal == name else f"{legal}_{digest(name)[:4]}"


@dataclass
class Mirrored:
    id: str
    tags: dict[str, str]
    state: str = "RUNNING"
    deleted: bool = False
    has_params: bool = False
    last_steps: dict[str, int] = field(default_factory=dict)


class Experiment:
    def __init__(
        self, client: "MlflowClient", title: str, study: str, location: str | None
    ) -> None:
        self.client = client
        found = client.get_experiment_by_name(title)
        if found is None:
            self.id: str = client.create_experiment(title, location, {STUDY_TAG: study})
        else:
            self.id = found.experiment_id
            if found.lifecycle_stage == "deleted":  # it would block its name
                client.restore_experiment(self.id)
        self.runs: dict[str, Mirrored] = {}
        for run in self._stored_runs():
            if KEY_TAG not in run.data.tags:
                continue
            mirrored = Mirrored(
                run.info.run_id,
                dict(run.data.tags),
                run.info.status,
                deleted=run.info.lifecycle_stage == "deleted",
                has_params=bool(run.data.params),
                last_steps={metric.key: metric.step for metric in run.data.to_proto().metrics},
            )
            if run.data.tags.get(CURRENT_TAG) != "replaced":
                self.runs[run.data.tags[KEY_TAG]] = mirrored
            elif not mirrored.deleted:  # restored along with its experiment
                client.delete_run(mirrored.id)

    def _stored_runs(self) -> Iterator["Run"]:
        from mlflow.entities import ViewType

        token = None
        while True:
            page = self.client.search_runs([self.id], run_view_type=ViewType.ALL, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def open(
        self, key: str, version: str, name: str, tags: Mapping[str, str], seconds: float = 0
    ) -> Mirrored:
        """Logged values cannot be changed, so another version of a run replaces it.

        `seconds` is how long it has run, for the UI's duration of one that is logged late.
        """
        run = self.runs.get(key)
        if run and run.deleted:
            self.client.restore_run(run.id)
            run.deleted = False
        if run and run.tags.get(VERSION_TAG) != version:
            self.discard(key)
            run = None
        if run is None:
            tags = {**tags, KEY_TAG: key, VERSION_TAG: version, CURRENT_TAG: "true"}
            started = int(1000 * (time.time() - seconds))
            created = self.client.create_run(self.id, started, dict(tags), name)
            run = self.runs[key] = Mirrored(created.info.run_id, dict(tags))
        self.tag(run, CURRENT_TAG, "true")
        return run

    def discard(self, key: str) -> None:
        run = self.runs.pop(key)
        if not run.deleted:
            self.end(run, "KILLED" if run.state == "RUNNING" else run.state)
            self.tag(run, CURRENT_TAG, "replaced")
            self.client.delete_run(run.id)

    def leave_behind(self, kind: str, current: Collection[str]) -> None:
        for key, run in self.runs.items():
            if run.tags.get(KIND_TAG) == kind and key not in current and not run.deleted:
                self.tag(run, CURRENT_TAG, "false")
                self.end(run, "KILLED" if run.state == "RUNNING" else run.state)

    def tag(self, run: Mirrored, key: str, value: str) -> None:
        if run.tags.get(key) != value:
            self.client.set_tag(run.id, key, value)
            run.tags[key] = value

    def end(self, run: Mirrored, state: str) -> None:
        if run.state != state:
            if state == "RUNNING":
                self.client.update_run(run.id, status=state)
            else:
                self.client.set_terminated(run.id, state)
            run.state = state

    def log(
        self, run: Mirrored, params: Mapping[str, Any], points: Sequence[Mapping[str, float]]
    ) -> None:
        """Skips what the run already has: MLflow would keep both points of a repeated step."""
        from mlflow.entities import Metric, Param

        now = int(time.time() * 1000)
        metrics = [
            Metric(legal_name(key), value, now, int(point["step"]))
            for point in points
            for key, value in point.items()
            if key != "step" and point["step"] > run.last_steps.get(legal_name(key), -1)
        ]
        if params and not run.has_params:
            listed = [Param(legal_name(key), setting(x)[:6000]) for key, x in params.items()]
            self.client.log_batch(run.id, params=listed, synchronous=True)
            run.has_params = True
        for start in range(0, len(metrics), _METRICS_PER_BATCH):
            batch = metrics[start : start + _METRICS_PER_BATCH]
            self.client.log_batch(run.id, metrics=batch, synchronous=True)
            run.last_steps |= {metric.key: metric.step for metric in batch}
