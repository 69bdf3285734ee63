"""MLflow is first imported here, so that it never phones home or prints."""

import importlib
import logging
import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from ablations.variables import overriding
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient

QUIET_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_ENABLE_ASYNC_LOGGING": "false",
}
_PATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
"""MLflow's defaults wait minutes for a server that is down; we try again later instead."""


def sqlite_uri(path: Path) -> str:
    """A `?` or `%20` could open another database, and only SQLAlchemy 2.1 decodes a quoted path."""
    from sqlalchemy import make_url

    name = str(path.resolve())
    for uri in (f"sqlite:///{quote(name)}", f"sqlite:///{name}"):
        if make_url(uri).database == name:
            return uri
    raise InputError(f"{name} has a '?' in its path, which needs SQLAlchemy 2.1 or later.")


def import_quietly() -> None:
    patience = {name: os.environ.get(name, x) for name, x in _PATIENCE.items()}
    os.environ.update(overriding(os.environ, QUIET_ENVIRONMENT | patience))
    importlib.import_module("mlflow")
    for name in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


def connect(uri: str) -> "MlflowClient":
    import_quietly()
    from mlflow import MlflowClient

    return MlflowClient(tracking_uri=uri, registry_uri=uri)


@cache
def schema_revision() -> str:
    """MLflow migrates a database of an earlier one as it opens it, or else refuses it."""
    import_quietly()
    from mlflow.store.db.utils import _get_latest_schema_revision

    return str(_get_latest_schema_revision())
