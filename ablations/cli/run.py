"""`ablate run`."""

import shlex
from typing import Annotated

from typer import Exit, Option

from ablations.cli import options
from ablations.cli.output import print_table, say


def run(
    study: options.Study,
    scale: options.Scale = None,
    data: options.Data = None,
    languages: options.Languages = None,
    seeds: options.Seeds = None,
    assignments: options.Set = None,
    store: options.Store = options.DEFAULT_STORE,
    format: options.Format = "text",
    workers: options.Workers = None,
    threads: options.Threads = 1,
    devices: Annotated[int, Option(metavar="N", help="GPUs for each run, with DDP.")] = 1,
    retrain: Annotated[
        bool, Option("--retrain", help="Discard the study's runs and train them anew.")
    ] = False,
    tracking_uri: options.TrackingUri = None,
    optuna_storage: options.OptunaStorage = None,
) -> None:
    """Train what is missing, then print the table."""
    from ablations.commands.running import run_study
    from ablations.execution.engines import Resources
    from ablations.store.store import Store
    from ablations.store.trackers import Servers

    servers = Servers.given(tracking_uri, optuna_storage)
    try:
        finished = run_study(
            study,
            options.overrides(scale, data, languages, seeds, assignments),
            Store(store),
            Resources("local", workers, threads, devices),
            servers,
            retrain,
        )
    except SystemExit:
        say(f"Interrupted. The same command{' without --retrain' * retrain} goes on from here.")
        raise
    print_table(finished.table, format)
    if not servers.tracking_uri:
        elsewhere = [] if store == options.DEFAULT_STORE else ["--store", str(store)]
        say(f"To compare the runs in MLflow: {shlex.join(['ablate', 'ui', *elsewhere])}")
    raise Exit(int(finished.some_failed))
