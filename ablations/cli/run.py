"""`ablate run`."""

from functools import partial
from typing import Annotated, Literal

from typer import Exit, Option

from ablations.cli import options
from ablations.cli.output import print_sheet, say
from ablations.study.overrides import Overrides


@options.with_overrides
def run(
    overrides: Overrides,
    study: options.Study,
    store: options.Store = options.DEFAULT_STORE,
    format: options.Format = "text",
    details: options.Details = False,
    metrics: options.Metrics = None,
    budget: Annotated[
        str | None,
        Option(metavar="TIME", help="Stop after this time, such as 90m or 2h, and lose nothing."),
    ] = None,
    require_claims: Annotated[
        bool, Option("--require-claims", help="Exit with 3 unless every claim is supported.")
    ] = False,
    workers: options.Workers = None,
    threads: options.Threads = 1,
    devices: Annotated[int, Option(metavar="N", help="Spread each run over N GPUs.")] = 1,
    capture: Annotated[
        bool, Option("--capture", help="Replay steps as CUDA graphs. Not yet tested on a GPU.")
    ] = False,
    together: Annotated[
        int | None,
        Option(metavar="N", help="Runs in one worker. Default: 1; with --capture, up to 32."),
    ] = None,
    engine: Annotated[
        Literal["local", "ray", "slurm"], Option(case_sensitive=False, help="Where runs train.")
    ] = "local",
    gpus: Annotated[
        float | None, Option(metavar="N", help="GPUs for each run: 4, a share such as 0.25, or 0.")
    ] = None,
    address: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Ray: the cluster to join. Default: start one."),
    ] = None,
    partition: Annotated[str | None, Option(metavar="NAME", help="Slurm: the partition.")] = None,
    time: Annotated[
        int | None, Option(metavar="MINUTES", help="Slurm: requeue after this long. Default: 240.")
    ] = None,
    sbatch: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Slurm: such as mem=8G; repeatable.")
    ] = None,
    retrain: Annotated[
        bool, Option("--retrain", help="Discard the study's runs and train them anew.")
    ] = False,
    retrain_shared: Annotated[
        bool, Option("--retrain-shared", help="Also those that other studies use.")
    ] = False,
    tracking_uri: options.TrackingUri = None,
    optuna_storage: options.OptunaStorage = None,
) -> None:
    """Train what is missing, then print the table."""
    from ablations.execution.engines import Resources
    from ablations.execution.shared_gpu.sharing import Sharing
    from ablations.runner import Request, run_study
    from ablations.store.store import Store
    from ablations.tracking.trackers import Servers

    servers = Servers.given(tracking_uri, optuna_storage)
    sharing = Sharing(together=together, capture=capture)
    cluster = gpus, address, partition, time, sbatch
    resources = Resources(engine, workers, threads, devices, *cluster, sharing)
    request = Request(retrain, retrain_shared, budget, options.names(metrics), require_claims)
    show = partial(print_sheet, format=format, details=details)
    try:
        finished = run_study(study, overrides, Store(store), resources, servers, request, show)
    except SystemExit:
        say(f"Interrupted. {request.how_to_resume}")
        raise
    if finished.sheet.table and not servers.tracking_uri:
        say(f"To compare the runs in MLflow: ablate ui{options.store_flag(store)}")
    elif finished.sheet.table and str(servers.tracking_uri).startswith("http"):
        say(f"For links into MLflow: ablate ui{options.store_flag(store)} --tracking-uri URL")
    if require_claims and any(x["verdict"] != "supported" for x in finished.sheet.data["claims"]):
        raise Exit(3)
    raise Exit(int(finished.some_failed))
