"""One MLflow experiment of ours. Runs that we did not make are never touched."""

import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from ablations.records.digest import digest
from ablations.report.printable import setting
from ablations.tracking.databases import STUDY_TAG

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import LoggedModel, Metric

KEY_TAG, VERSION_TAG, KIND_TAG = "ablate.key", "ablate.version", "ablate.kind"
CURRENT_TAG, STATUS_TAG, FILES_TAG = "ablate.current", "ablate.status", "ablate.files"
ID_TAG, ROW_TAG, CHANGES_TAG = "ablate.id", "ablate.row", "ablate.changes"
NOTE_TAG, COLOUR_TAG = "mlflow.note.content", "mlflow.runColor"
DRAWN_TAG = "ablate.drawn"
"""Whether the run is a line in the view `curves`."""
OLD = "[old] "
"""Starts the name of a run that the study has left behind, for views with no filter."""
_OUR_NOTE_TAG = "ablate.note"
_NAME_TAG = "mlflow.runName"
_METRICS_PER_BATCH, _OTHERS_PER_BATCH = 800, 100
_LONGEST_VALUE = 5000


def legal_name(name: str) -> str:
    """One name that MLflow refuses would drop its whole batch."""
    legal = re.sub(r"[^\w\-./ ]|^[./]+|/+$|/[./]+", "_", name)[:200]
    return name if legal == name else f"{legal}_{digest(name)[:4]}"


def experiment_name(client: "MlflowClient", title: str) -> str:
    """Databricks takes only a path in a workspace folder that exists."""
    if client.tracking_uri.partition(":")[0] != "databricks":
        return title
    return f"/Shared/ablate {title.replace('/', '-')}"


@dataclass
class Mirrored:
    """What MLflow holds of a run."""

    id: str
    tags: dict[str, str]
    state: str = "RUNNING"
    deleted: bool = False
    params: dict[str, str] = field(default_factory=dict)
    latest: dict[str, "Metric"] = field(default_factory=dict)
    has_dataset: bool = False
    linked_models: set[str] = field(default_factory=set)
    settled: bool = False
    """It has ended, and this process has logged all of it."""


def _news(held: Mapping[str, str], wanted: Mapping[str, str]) -> dict[str, str]:
    """The tags to set. A description that someone has edited is theirs from then on."""
    tags = {key: value[:_LONGEST_VALUE] for key, value in wanted.items()}
    if NOTE_TAG in tags:
        if NOTE_TAG in held and digest(held[NOTE_TAG]) != held.get(_OUR_NOTE_TAG):
            del tags[NOTE_TAG]
        else:
            tags[_OUR_NOTE_TAG] = digest(tags[NOTE_TAG])
    return {key: value for key, value in tags.items() if held.get(key, "") != value}


def _params(values: Mapping[str, Any]) -> dict[str, str]:
    return {legal_name(key): setting(value)[:6000] for key, value in values.items()}


def _after(run: Mirrored) -> int:
    """Now, in milliseconds. Of two values at one step, MLflow shows the later."""
    return max([int(time.time() * 1000), *(x.timestamp + 1 for x in run.latest.values())])


def _paged(search: Callable[..., Any]) -> Iterator[Any]:
    token = None
    while True:
        yield from (page := search(page_token=token))
        if not (token := page.token):
            return


class Experiment:
    def __init__(
        self, client: "MlflowClient", title: str, study: str, location: str | None
    ) -> None:
        from mlflow.entities import ViewType

        self.client = client
        found = client.get_experiment_by_name(name := experiment_name(client, title))
        if found is None:
            self.id: str = client.create_experiment(name, location, {STUDY_TAG: study})
        else:
            self.id = found.experiment_id
            if found.lifecycle_stage == "deleted":  # it would block its name
                client.restore_experiment(self.id)
        self._tags: dict[str, str] = dict(found.tags) if found else {}
        self.runs: dict[str, Mirrored] = {}
        for run in _paged(partial(client.search_runs, [self.id], run_view_type=ViewType.ALL)):
            if KEY_TAG not in run.data.tags:
                continue
            mirrored = Mirrored(
                run.info.run_id,
                dict(run.data.tags),
                run.info.status,
                deleted=run.info.lifecycle_stage == "deleted",
                params=dict(run.data.params),
                latest={metric.key: metric for metric in run.data.to_proto().metrics},
                has_dataset=bool(run.inputs and run.inputs.dataset_inputs),
                linked_models={x.model_id for x in run.outputs.model_outputs}
                if run.outputs
                else set(),
            )
            if run.data.tags.get(CURRENT_TAG) != "replaced":
                self.runs[run.data.tags[KEY_TAG]] = mirrored
            elif not mirrored.deleted:  # restored along with its experiment
                client.delete_run(mirrored.id)

    @cached_property
    def models(self) -> dict[str, "LoggedModel"]:
        """By the id of their run."""
        found = _paged(partial(self.client.search_logged_models, [self.id]))
        return {model.source_run_id: model for model in found if ID_TAG in model.tags}

    def annotate(self, tags: Mapping[str, str]) -> None:
        """Sets the experiment's own tags."""
        note = {key: value for key, value in tags.items() if key == NOTE_TAG}
        # A view is JSON, which must not be cut short.
        others = {key: x for key, x in tags.items() if key not in note and self._tags.get(key) != x}
        for key, value in (_news(self._tags, note) | others).items():
            self.client.set_experiment_tag(self.id, key, value)
            self._tags[key] = value

    def open(
        self, key: str, version: str | None, name: str, tags: Mapping[str, str], seconds: float = 0
    ) -> Mirrored:
        """Logged values cannot be changed, so another version of a run replaces it.

        `seconds` is how long it has run, for the UI's duration of one that is logged late.
        """
        run = self.runs.get(key)
        if run and run.deleted:
            self.client.restore_run(run.id)
            run.deleted = False
        if run and version not in (None, run.tags.get(VERSION_TAG)):
            self.discard(key)
            run = None
        if run is None:
            tags = {
                **_news({}, tags),
                KEY_TAG: key,
                VERSION_TAG: version or "",
                CURRENT_TAG: "true",
            }
            started = int(1000 * (time.time() - seconds))
            created = self.client.create_run(self.id, started, dict(tags), name)
            run = self.runs[key] = Mirrored(created.info.run_id, {**tags, _NAME_TAG: name})
        else:
            self.tag(run, {**tags, **self._standing(run, "true")})
        return run

    @staticmethod
    def _standing(run: Mirrored, current: str) -> dict[str, str]:
        name = run.tags.get(_NAME_TAG, "")
        if run.tags.get(CURRENT_TAG) != "true":
            name = name.removeprefix(OLD)
        return {CURRENT_TAG: current, _NAME_TAG: name if current == "true" else OLD + name}

    def discard(self, key: str) -> None:
        run = self.runs.pop(key)
        if ID_TAG in run.tags and (model := self.models.pop(run.id, None)):
            self.client.delete_logged_model(model.model_id)
        if not run.deleted:
            self.end(run, "KILLED" if run.state == "RUNNING" else run.state)
            self.tag(run, self._standing(run, "replaced"))
            self.client.delete_run(run.id)

    def leave_behind(self, kind: str, current: Collection[str]) -> None:
        for key, run in self.runs.items():
            if run.tags.get(KIND_TAG) == kind and key not in current and not run.deleted:
                self.tag(run, self._standing(run, "false"))
                self.end(run, "KILLED" if run.state == "RUNNING" else run.state)
                run.settled = False

    def tag(self, run: Mirrored, tags: Mapping[str, str]) -> None:
        from mlflow.entities import RunTag

        news = _news(run.tags, tags)
        self._send(run, "tags", [RunTag(*pair) for pair in news.items()], _OTHERS_PER_BATCH)
        run.tags |= news

    def end(self, run: Mirrored, state: str) -> None:
        if run.state != state:
            if state == "RUNNING":
                self.client.update_run(run.id, status=state)
            else:
                self.client.set_terminated(run.id, state)
            run.state = state

    def log(
        self,
        run: Mirrored,
        params: Mapping[str, Any],
        points: Sequence[Mapping[str, float]],
        endings: Mapping[str, tuple[int, float]] = {},
    ) -> None:
        """Skips what the run already has: MLflow would keep both points of a repeated step.

        `endings` are the steps and values that MLflow's tables must show, whatever came before.
        """
        from mlflow.entities import Metric

        now = _after(run)
        last = {key: metric.step for key, metric in run.latest.items()}
        names = {key: legal_name(key) for key in set().union(*points)}
        metrics = [
            Metric(names[key], value, now, int(point["step"]))
            for point in points
            for key, value in point.items()
            if key != "step" and point["step"] > last.get(names[key], -1)
        ]
        latest = run.latest | {metric.key: metric for metric in metrics}
        for key, (step, value) in endings.items():
            held = latest.get(name := legal_name(key))
            # As text, because NaN is not equal to itself.
            if not held or held.step < step or repr(float(held.value)) != repr(float(value)):
                metrics.append(Metric(name, value, now + 1, max(step, held.step if held else 0)))
        self._log(run, params, metrics)

    def restate(
        self,
        key: str,
        name: str,
        tags: Mapping[str, str],
        params: Mapping[str, Any],
        scores: Mapping[str, float],
    ) -> Mirrored:
        """A run with just these values. It keeps its id, unless one must be taken back.

        MLflow shows a metric's newest value, but can neither remove one nor change a param.
        """
        names = set(map(legal_name, scores))
        if (run := self.runs.get(key)) and not (
            run.params.items() <= _params(params).items() and run.latest.keys() <= names
        ):
            self.discard(key)
        run = self.open(key, None, name, tags)
        self.log(run, params, [], {score: (0, value) for score, value in scores.items()})
        return run

    def _log(self, run: Mirrored, params: Mapping[str, Any], metrics: Sequence["Metric"]) -> None:
        from mlflow.entities import Param

        news = {key: value for key, value in _params(params).items() if key not in run.params}
        self._send(run, "params", [Param(*pair) for pair in news.items()], _OTHERS_PER_BATCH)
        run.params |= news
        self._send(run, "metrics", metrics, _METRICS_PER_BATCH)
        run.latest |= {metric.key: metric for metric in metrics}

    def _send(self, run: Mirrored, kind: str, entities: Sequence[Any], most: int) -> None:
        for start in range(0, len(entities), most):
            self.client.log_batch(
                run.id, **{kind: entities[start : start + most]}, synchronous=True
            )
