"""`ablate ui`."""

import sys
import time
from typing import Annotated

from typer import Argument, Option

from ablations.cli import options
from ablations.cli.output import say
from lightning_modules.errors import InputError


def ui(
    study: Annotated[
        str | None, Argument(metavar="[STUDY]", help="Default: every study in the store.")
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    port: Annotated[int | None, Option(metavar="N", help="Default: 5000, if it is free.")] = None,
    tracking_uri: Annotated[
        str | None, Option(metavar="URL", help="Log to this MLflow server and link to it instead.")
    ] = None,
) -> None:
    """Serve the MLflow UI on the store, to this machine only."""
    from ablations.store.store import Store
    from ablations.tracking.mlflow.client import sqlite_uri
    from ablations.tracking.mlflow.ui import HOST, free_port, serving
    from ablations.tracking.trackers import Servers
    from ablations.workflows.lookup import stored_plans
    from ablations.workflows.mlflow_links import Watch, page_address, prepare_links

    opened = Store(store)
    plans = stored_plans(study, opened) if study else opened.plans()
    if not plans:
        raise InputError(f"{study or 'No study'} has {'not ' * bool(study)}been run in {store}.")
    opened.create()

    def warn(text: str) -> None:
        say(f"Warning: {text}")

    def links(address: str) -> list[str]:
        say("Bringing MLflow up to date with the store.")
        return prepare_links(opened, plans, Servers(tracking_uri), address, warn)

    if tracking_uri:
        print(*links(page_address(tracking_uri)), sep="\n")
        return
    port, watch = free_port(port), Watch(opened, plans, warn)
    lines = links(f"http://{HOST}:{port}")
    with serving(sqlite_uri(opened.root / "mlflow.db"), opened.root / "artifacts", port) as server:
        print(*lines, sep="\n", flush=True)
        say("Ctrl-C stops the server.")
        while server.poll() is None:
            time.sleep(1)
            watch.check()
        sys.exit(1 if server.returncode else 0)
