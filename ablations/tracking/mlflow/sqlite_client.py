"""MLflow's client for the store's own database, with plain SQL for the calls that every run makes.

They write the same rows as MLflow's, whose object mapper takes ten times as long.
"""

import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunData, RunInfo, RunTag
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.mlflow_tags import MLFLOW_RUN_NAME

_POINT = "(run_uuid, key, step, timestamp, is_nan, value) VALUES (?, ?, ?, ?, ?, ?)"
_IF_LATER = """ON CONFLICT (key, run_uuid) DO UPDATE
    SET (step, timestamp, is_nan, value)
        = (excluded.step, excluded.timestamp, excluded.is_nan, excluded.value)
    WHERE (excluded.step, excluded.timestamp, excluded.value) > (step, timestamp, value)"""


def _active(database: Connection, column: str, table: str, key: str, name: str) -> str:
    """Raises if it was deleted in the UI, as MLflow does."""
    query = f"SELECT {column} FROM {table} WHERE {key} = ? AND lifecycle_stage = 'active'"
    if (found := database.execute(query, (name,)).fetchone()) is None:
        raise LookupError(f"{name} has been deleted from its {table}")
    return str(found[0])


def _set_tags(database: Connection, run_id: str, tags: Mapping[str, str]) -> None:
    statement = "INSERT OR REPLACE INTO tags (run_uuid, key, value) VALUES (?, ?, ?)"
    database.executemany(statement, [(run_id, *pair) for pair in tags.items()])
    if name := tags.get(MLFLOW_RUN_NAME):
        database.execute("UPDATE runs SET name = ? WHERE run_uuid = ?", (name, run_id))


class SqliteClient(MlflowClient):
    """It checks no names or lengths, which `Experiment` has made legal."""

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        engine = self._tracking_client.store.engine
        with closing(engine.raw_connection()) as pooled, pooled.driver_connection as database:
            database.execute("PRAGMA busy_timeout = 20000")
            yield database

    def create_run(
        self,
        experiment_id: str,
        start_time: int | None = None,
        tags: dict[str, Any] | None = None,
        run_name: str | None = None,
    ) -> Run:
        run_id, started = uuid.uuid4().hex, start_time or int(1000 * time.time())
        with self._transaction() as database:
            root = _active(
                database, "artifact_location", "experiments", "experiment_id", experiment_id
            )
            info: tuple[Any, ...] = (
                run_id,
                experiment_id,
                "unknown",
                "RUNNING",
                started,
                None,
                "active",
            )
            database.execute(
                "INSERT INTO runs (run_uuid, experiment_id, user_id, status, start_time, end_time, "
                "lifecycle_stage, artifact_uri, source_type, source_name, entry_point_name, "
                "source_version) VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'UNKNOWN', '', '', '')",
                (*info, f"{root}/{run_id}/artifacts"),
            )
            _set_tags(database, run_id, {**(tags or {}), MLFLOW_RUN_NAME: run_name or run_id})
        return Run(RunInfo(*info), RunData())

    def log_batch(
        self,
        run_id: str,
        metrics: Sequence[Metric] = (),
        params: Sequence[Param] = (),
        tags: Sequence[RunTag] = (),
        synchronous: bool | None = None,
    ) -> None:
        stored = self._tracking_client.store.sanitize_metric_value
        points = [(run_id, x.key, x.step, x.timestamp, *stored(x.value)) for x in metrics]
        with self._transaction() as database:
            _active(database, "run_uuid", "runs", "run_uuid", run_id)
            database.executemany(f"INSERT OR IGNORE INTO metrics {_POINT}", points)
            database.executemany(f"INSERT INTO latest_metrics {_POINT} {_IF_LATER}", points)
            statement = "INSERT INTO params (run_uuid, key, value) VALUES (?, ?, ?)"
            database.executemany(statement, [(run_id, x.key, x.value) for x in params])
            _set_tags(database, run_id, {x.key: x.value for x in tags})

    def set_terminated(
        self, run_id: str, status: str | None = None, end_time: int | None = None
    ) -> None:
        with self._transaction() as database:
            database.execute(
                "UPDATE runs SET status = ?, end_time = ? WHERE run_uuid = ?",
                (status or "FINISHED", end_time or int(1000 * time.time()), run_id),
            )

    def log_text(self, run_id: str, text: str, artifact_file: str) -> None:
        with self._transaction() as database:
            uri = _active(database, "artifact_uri", "runs", "run_uuid", run_id)
        (folder := Path(local_file_uri_to_path(uri))).mkdir(parents=True, exist_ok=True)
        (folder / artifact_file).write_text(text, encoding="utf-8")
