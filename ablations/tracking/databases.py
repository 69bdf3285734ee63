"""The store's own SQLite files: made whole or not at all, and fixed after a move.

Call these under the trackers' lock.
"""

import sqlite3
import uuid
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from ablations.store.files import file_name
from ablations.store.store import Store
from ablations.tracking.mlflow.client import import_quietly, schema_revision, sqlite_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient

STUDY_TAG = "ablate.study"
_ARTIFACT_COLUMNS = {"runs": "artifact_uri", "logged_models": "artifact_location"}


def _is_sound(path: Path, revision: str | None) -> bool:
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database:
            [(stored,)] = database.execute("SELECT version_num FROM alembic_version")
            whole = database.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except (sqlite3.DatabaseError, ValueError) as error:
        if "locked" in str(error):
            raise
        return False
    return whole and revision in (None, stored)


def _database(
    path: Path, create: Callable[[str], None], warn: Callable[[str], None], revision: str | None
) -> str:
    """Made under another name, because a kill during creation would spoil it for good."""
    if path.exists() and path.stat().st_size and not _is_sound(path, revision):
        kept = path.rename(path.with_name(f"{path.name}.old-{uuid.uuid4().hex[:8]}"))
        warn(
            f"{path} was damaged or of another version, and is rebuilt. It is kept as {kept.name}."
        )
    if not path.exists() or not path.stat().st_size:
        journals = [Path(f"{path}-{kind}") for kind in ("journal", "wal", "shm")]
        for leftover in (*path.parent.glob(f".new-{path.name}*"), *journals):
            leftover.unlink(missing_ok=True)
        unfinished = path.with_name(f".new-{path.name}-{uuid.uuid4().hex}")
        create(sqlite_uri(unfinished))
        unfinished.rename(path)
    return sqlite_uri(path)


def artifact_location(store: Store, title: str) -> str:
    return (store.root / "artifacts" / file_name(title)).as_uri()


def open_mlflow(store: Store, warn: Callable[[str], None]) -> "MlflowClient":
    import_quietly()
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

    from ablations.tracking.mlflow.sqlite_client import SqliteClient

    def create(uri: str) -> None:
        # The default root would follow the working directory.
        SqlAlchemyStore(uri, (store.root / "artifacts").as_uri()).engine.dispose()

    uri = _database(store.root / "mlflow.db", create, warn, schema_revision())
    _follow_move(store)
    client = SqliteClient(uri, uri)
    # MLflow keeps its connections for the process's life, even to a file that was deleted.
    client._tracking_client.store.engine.dispose()
    # And where each run's artifacts were, by an id that a copy of the store shares.
    _artifact_repos_cache.clear()
    return client


def optuna_database(store: Store, warn: Callable[[str], None]) -> str:
    import optuna

    return _database(
        store.root / "optuna.db",
        lambda uri: optuna.storages.RDBStorage(uri).engine.dispose(),
        warn,
        None,
    )


def _follow_move(store: Store) -> None:
    """MLflow stores absolute paths, and has no call to change them."""
    ours = (
        "SELECT experiment_id, artifact_location FROM experiments "
        "WHERE experiment_id IN (SELECT experiment_id FROM experiment_tags WHERE key = ?)"
    )
    with closing(sqlite3.connect(store.root / "mlflow.db", timeout=30)) as database, database:
        for experiment, old in database.execute(ours, [STUDY_TAG]).fetchall():
            new = f"{(store.root / 'artifacts').as_uri()}/{old.rpartition('/')[2]}"
            if old != new:
                for table, column in _ARTIFACT_COLUMNS.items():
                    database.execute(
                        f"UPDATE {table} SET {column} = ? || substr({column}, ?) "
                        f"WHERE experiment_id = ? AND substr({column}, 1, ?) = ?",
                        [new, len(old) + 1, experiment, len(old), old],
                    )
                database.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                    [new, experiment],
                )
