"""Finds an MLflow store to read. MLflow itself would create any database that it is shown."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from ablations.store.mlflow_client import connect, redact, sqlite_uri
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient

DATABASE = "mlflow.db"
SQLITE = "sqlite:///"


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
        path = Path(unquote(location.removeprefix(SQLITE).partition("?")[0]))
    elif location.startswith("file:"):
        path = Path(unquote(location.removeprefix("file:").removeprefix("//")))
    elif "://" in location or location == "databricks":
        return location
    else:
        path = Path(location)
    return sqlite_uri(_checked(path / DATABASE if path.is_dir() else path))


@contextmanager
def reading(uri: str) -> Iterator["MlflowClient"]:
    """A client whose failures become one message, without the password."""
    try:
        yield connect(uri)
    except Exception as error:
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import SQLAlchemyError

        if not isinstance(error, MlflowException | SQLAlchemyError | ModuleNotFoundError):
            raise
        cause = " ".join(redact(str(error)).split())
        raise InputError(f"Cannot read MLflow at {redact(uri)}: {cause}") from None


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
