"""MLflow and Optuna as mirrors of the run folders. Their troubles never reach a training."""

import os
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ablations.planning.entries import tuning_title
from ablations.planning.staleness import with_staleness
from ablations.records.digest import digest
from ablations.records.plan import Plan
from ablations.redaction import Secrets, hide_passwords, without_secrets
from ablations.report.formats import render
from ablations.report.notes import PROVISIONAL
from ablations.report.sheets import sheet_of
from ablations.store.files import file_name, read_json, write_json
from ablations.store.store import Store
from ablations.tracking.databases import open_mlflow, optuna_database
from ablations.tracking.mlflow.client import connect
from ablations.tracking.mlflow.mirror import ENDED, MlflowMirror
from ablations.tracking.mlflow.summaries import publish_report, publish_rows
from ablations.tracking.throttle import Throttle

if TYPE_CHECKING:
    from ablations.analysis.table import Table
    from ablations.tracking.optuna_mirror import OptunaMirror

_SECONDS_BETWEEN_SYNCS = 3
_SECONDS_AFTER_A_FAILURE = 30
"""The next try reads the whole experiment again, and may upload weights again."""
_TABLE_SHARE, _FIGURES_SHARE = 0.05, 0.02
"""Of a core, while a study runs."""
_SECONDS_BEFORE_FIGURES = 120


@dataclass(frozen=True)
class Servers:
    """Unset, each is a SQLite file in the store."""

    tracking_uri: str | None = None
    optuna_storage: str | None = None

    @classmethod
    def given(cls, tracking_uri: str | None, optuna_storage: str | None) -> "Servers":
        return cls(tracking_uri or os.environ.get("MLFLOW_TRACKING_URI") or None, optuna_storage)


class Trackers:
    def __init__(
        self,
        store: Store,
        servers: Servers,
        warn: Callable[[str], None],
        tabulate: Callable[[Store, Plan], "Table"] | None = None,
    ) -> None:
        """With `tabulate`, MLflow also gets the table so far."""
        self._store, self._servers, self._warn, self._tabulate = store, servers, warn, tabulate
        self._tables = Throttle(_TABLE_SHARE)
        self._figures = Throttle(_FIGURES_SHARE, _SECONDS_BEFORE_FIGURES)
        self._tabulated: object = None
        self._drawn: object = None
        self._mlflow: MlflowMirror | None = None
        self._optuna: OptunaMirror | None = None
        self._token = uuid.uuid4().hex
        self._down: set[str] = set()
        self.plan: Plan | None = None
        """What `live` mirrors."""

    def mlflow(self) -> MlflowMirror:
        if self._mlflow is None:
            uri = self._servers.tracking_uri
            client = connect(uri) if uri else open_mlflow(self._store, self._warn)
            self._mlflow = MlflowMirror(self._store, client, is_local=not uri)
        return self._mlflow

    def optuna(self) -> "OptunaMirror":
        from ablations.tracking.optuna_mirror import OptunaMirror

        if self._optuna is None:
            uri = self._servers.optuna_storage or optuna_database(self._store, self._warn)
            self._optuna = OptunaMirror(self._store, uri)
        return self._optuna

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """One writer at a time. What we remember is void once another has written."""
        with self._store.lock("trackers"):
            last_writer = self._store.root / "locks" / "trackers.writer"
            if not last_writer.exists() or last_writer.read_text() != self._token:
                self._forget("MLflow")
                self._forget("Optuna")
                last_writer.write_text(self._token)
            yield

    def sync(
        self, plan: Plan, table: "Table | None" = None, is_live: bool = False, draw: bool = False
    ) -> None:
        """Given no table, as after an interrupt, it makes the one so far; figures if `draw`."""
        with self._tolerating("the store"), self.exclusive():
            shared = without_secrets(plan)
            with self._tolerating("MLflow"):
                statuses = self.mlflow().sync(shared, Secrets.of(plan.setups()))
                if table is not None:
                    self._publish(plan, table, figures=True)
                elif self._tabulate and is_live:
                    self._publish_if_due(plan, statuses)
                elif self._tabulate:
                    self._publish(plan, self._table_so_far(plan), draw)
                self.mlflow().prepare_views(shared)
                if error := self.mlflow().failed_upload:
                    raise error
            with self._tolerating("Optuna"):
                self.optuna().sync(shared)

    def finish(self, plan: Plan, table: "Table | None") -> None:
        """As `sync`, but a rerun that has changed nothing does not even import MLflow."""
        record = self._store.cache / "trackers" / digest(plan.title)
        if table is None or self._servers != Servers():
            self.sync(plan, table)
        elif read_json(record) != self._fingerprint(plan, table):
            self.sync(plan, table)
            if not self._down:
                write_json(record, self._fingerprint(plan, table), durable=False)

    def _fingerprint(self, plan: Plan, table: "Table") -> str:
        """Of what the trackers are told, and of their databases, which anyone may have edited."""
        databases = [
            (path.name, status.st_size, status.st_mtime_ns)
            for path in sorted(self._store.root.glob("*.db*"))
            for status in [path.stat()]
        ]
        attempts = [self._store.folder(run).training.attempt() for run in plan.all_runs()]
        told = [
            plan.model_dump_json(exclude={"started", "declared"}),
            render(sheet_of(table), "json"),
            attempts,
        ]
        return digest([str(self._store.root), databases, *told])

    def _table_so_far(self, plan: Plan) -> "Table":
        assert self._tabulate
        return self._tabulate(self._store, with_staleness(self._store, plan))

    def _publish(self, plan: Plan, table: "Table", figures: bool, is_live: bool = False) -> None:
        """Between two interim analyses every planned run has ended, yet the study has not."""
        provisional = bool(is_live or plan.ahead or table.runs_to_go or table.awaits_a_search)
        if provisional and not table.runs_to_go:
            table = replace(table, warnings=(*table.warnings, PROVISIONAL))
        plan = without_secrets(plan)
        experiment = self.mlflow().experiment(plan, plan.title)
        publish_rows(experiment, plan, table, provisional)
        publish_report(experiment, table, figures)

    def _publish_if_due(self, plan: Plan, statuses: Sequence[str | None]) -> None:
        if all(status in ENDED for status in statuses):
            return  # more runs are about to be planned, or the final table is about to come
        if self._figures.is_due and self._drawn != statuses:
            with self._figures.timing():
                self._publish(plan, self._table_so_far(plan), figures=True, is_live=True)
            self._tabulated = self._drawn = statuses
        elif self._tables.is_due and self._tabulated != statuses:
            with self._tables.timing():
                self._publish(plan, self._table_so_far(plan), figures=False, is_live=True)
            self._tabulated = statuses

    def state(self) -> str:
        done = self._mlflow.logged if self._mlflow else 0
        return f"Logging to MLflow and Optuna; runs so far: {done:,}"

    def forget(self, plan: Plan) -> None:
        """Takes a study out of MLflow and Optuna."""
        with self.exclusive():
            for title in (plan.title, tuning_title(plan)):
                artifacts = self._store.root / "artifacts" / file_name(title)
                # First, since MLflow forgets whose they are.
                for folder in self.mlflow().artifact_folders(plan, title):
                    shutil.rmtree(artifacts / folder, ignore_errors=True)
                self.mlflow().remove(plan, title)
            self.optuna().remove(without_secrets(plan))

    @contextmanager
    def live(self, plan: Plan) -> Iterator[None]:
        """Syncs in a thread, so that a slow server holds up no worker."""
        self.plan, stop = plan, threading.Event()
        self._tables, self._tabulated, self._drawn = Throttle(_TABLE_SHARE), None, None

        def keep_up() -> None:
            # It waits first, so that a short study's table does not wait for MLflow's import.
            while not stop.wait(_SECONDS_AFTER_A_FAILURE if self._down else _SECONDS_BETWEEN_SYNCS):
                self.sync(self.plan or plan, None, True)

        thread = threading.Thread(target=keep_up, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _forget(self, name: str) -> None:
        if name == "MLflow":
            self._mlflow = None
        elif name == "Optuna" and self._optuna:
            self._optuna.close()
            self._optuna = None

    @contextmanager
    def _tolerating(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._forget(name)
            if name not in self._down:
                cause = hide_passwords(next(iter(str(error).splitlines()), type(error).__name__))[
                    :300
                ]
                self._warn(
                    f"Cannot log to {name}: {cause.rstrip('.')}. No training is lost: logging "
                    "catches up when it works again, or with the next `ablate run`."
                )
            self._down.add(name)
        else:
            self._down.discard(name)
