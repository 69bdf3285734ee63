"""`ablate rm`."""

import sys
from typing import Annotated

from typer import Option

from ablations.cli import options
from ablations.cli.output import say
from ablations.report.printable import printable
from ablations.study.overrides import Overrides
from lightning_modules.errors import InputError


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
    from ablations.workflows.lookup import find_plan, stored_plans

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
