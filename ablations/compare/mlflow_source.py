"""Finds an MLflow store to read. MLflow would create or migrate any database that it is shown."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from ablations.redaction import hide_passwords
from ablations.tracking.mlflow.client import connect, schema_revision, sqlite_uri
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient

DATABASE = "mlflow.db"
SQLITE = "sqlite:///"


def _file_of(uri: str) -> Path:
    from sqlalchemy import make_url

    return Path(make_url(uri).database or "")


def tracking_uri(given: str | None, store: Path | None, default_store: Path) -> str:
    """The options first, then the environment, our default store and MLflow's own default."""
    location = given or (str(store) if store else os.environ.get("MLFLOW_TRACKING_URI"))
    if not location:
        places = (default_store / DATABASE, Path(DATABASE))
        location = next((str(place) for place in places if place.is_file()), None)
        if location is None:
            raise InputError(
                f"There is no MLflow database at {places[0]} or {places[1]}. "
                "Give --store or --tracking-uri."
            )
    if location.startswith(SQLITE):
        path = _file_of(location)
    elif location.startswith("file:"):
        path = Path(unquote(location.removeprefix("file:").removeprefix("//")))
    elif "://" in location or location == "databricks":
        return location
    else:
        path = Path(location)
    return sqlite_uri(_checked(path / DATABASE if path.is_dir() else path))


def _readable(uri: str, scratch: Path) -> str:
    """A file is read from a copy, brought to our version. A database server must have it."""
    if not uri.startswith(("sqlite", "postgres", "mysql", "mssql")):
        return uri
    ours = schema_revision()
    from mlflow.store.db.utils import _get_schema_version, _upgrade_db
    from sqlalchemy import NullPool, create_engine

    if uri.startswith(SQLITE):
        original = f"{_file_of(uri).as_uri()}?mode=ro"
        with (
            closing(sqlite3.connect(original, uri=True)) as source,
            closing(sqlite3.connect(scratch / DATABASE)) as copy,
        ):
            source.backup(copy)
        uri = sqlite_uri(scratch / DATABASE)
    engine = create_engine(uri, poolclass=NullPool)
    if _get_schema_version(engine) != ours:
        if not uri.startswith(SQLITE):
            raise InputError(
                f"{hide_passwords(uri)} is of another MLflow version. Give its server's URL."
            )
        _upgrade_db(engine)
    return uri


@contextmanager
def reading(uri: str) -> Iterator["MlflowClient"]:
    """A client whose failures become one message, without the password."""
    try:
        # Windows cannot remove the copy, which MLflow keeps open.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            yield connect(_readable(uri, Path(scratch)))
    except Exception as error:
        from alembic.util import CommandError
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        known = MlflowException | SQLAlchemyError | ModuleNotFoundError | CommandError
        if not isinstance(error, known):
            raise
        cause = " ".join(hide_passwords(str(error)).split())
        raise InputError(f"Cannot read MLflow at {hide_passwords(uri)}: {cause}") from None


def _checked(path: Path) -> Path:
    if not path.is_file():
        if any(path.parent.glob("*/meta.yaml")):
            raise InputError(
                f"{path.parent} is MLflow's old file store, which MLflow no longer opens. "
                "Convert it with `mlflow migrate-filestore`."
            )
        raise InputError(f"There is no MLflow database at {path}.")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    except sqlite3.Error as error:
        raise InputError(f"{path} cannot be read as an MLflow database: {error}.") from None
    if not {"experiments", "runs", "latest_metrics"} <= tables:
        raise InputError(f"{path} is not an MLflow database.")
    return path
