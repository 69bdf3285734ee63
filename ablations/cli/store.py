"""`ablate ui` and `rm`."""

import sys
from typing import Annotated

from typer import Argument, Option

from ablations.cli import options
from ablations.cli.output import say
from ablations.report.printable import printable
from ablations.study.overrides import Overrides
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
    from ablations.tracking.mlflow_client import sqlite_uri
    from ablations.tracking.trackers import Servers
    from ablations.tracking.ui import HOST, free_port, serving
    from ablations.workflows.browsing import page_address, prepare_links
    from ablations.workflows.finding import stored_plans

    opened = Store(store)
    plans = stored_plans(study, opened) if study else opened.plans()
    if not plans:
        raise InputError(f"{study or 'No study'} has {'not ' * bool(study)}been run in {store}.")
    opened.create()

    def links(address: str) -> list[str]:
        say("Bringing MLflow up to date with the store.")
        servers = Servers(tracking_uri)
        return prepare_links(opened, plans, servers, address, lambda text: say(f"Warning: {text}"))

    if tracking_uri:
        print(*links(page_address(tracking_uri)), sep="\n")
        return
    port = free_port(port)
    lines = links(f"http://{HOST}:{port}")
    with serving(sqlite_uri(opened.root / "mlflow.db"), opened.root / "artifacts", port) as server:
        print(*lines, sep="\n", flush=True)
        say("Ctrl-C stops the server.")
        sys.exit(1 if server.wait() else 0)


@options.with_overrides
def rm(
    overrides: Overrides,
    study: options.Study,
    store: options.Store = options.DEFAULT_STORE,
    weights: Annotated[
        bool, Option("--weights", help="Remove only the weights; the table stays.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    tracking_uri: options.TrackingUri = None,
    optuna_storage: options.OptunaStorage = None,
) -> None:
    """Free a study's disk space. Runs that another study uses are kept."""
    from ablations.store import removal
    from ablations.store.files import size_on_disk
    from ablations.store.store import Store
    from ablations.tracking.trackers import Servers, Trackers
    from ablations.workflows.finding import find_plan, stored_plans

    opened = Store(store)
    plans = stored_plans(study, opened, surely=True)
    if overrides:
        title = find_plan(study, overrides, opened).title
        plans = [plan for plan in plans if plan.title == title]
    if not plans:
        raise InputError(f"{study} has not been run in {store}.")
    opened.create()
    paths = removal.removable(opened, plans, weights)
    size = f"{sum(map(size_on_disk, paths)) / 1e6:,.1f} MB"
    what = f"{'the weights of ' * weights}{', '.join(plan.title for plan in plans)}"
    if not yes:
        print(printable(f"Remove {what}, {size}? [y/N] "), end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            say("Nothing was removed.")
            return
    removal.remove(opened, paths)
    trackers = Trackers(opened, Servers.given(tracking_uri, optuna_storage), say)
    for plan in () if weights else plans:
        trackers.forget(plan)
        opened.plan_file(plan.title).unlink()
    say(f"Removed {what}, {size}.")
