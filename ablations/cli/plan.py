"""`ablate plan`."""

from typing import Annotated

from typer import Option

from ablations.cli import options
from ablations.cli.output import print_sheet, say
from ablations.study.overrides import Overrides


@options.with_overrides
def plan(
    overrides: Overrides,
    study: options.Study,
    store: options.Store = options.DEFAULT_STORE,
    format: options.Format = "text",
    workers: options.Workers = None,
    threads: options.Threads = 1,
    probe: Annotated[bool, Option(help="Time a few steps of each variant on this machine.")] = True,
) -> None:
    """Show the variants, what is already trained, and the time, memory and disk still needed."""
    from ablations.execution.engines import Resources
    from ablations.store.store import Store
    from ablations.study.included import load_included
    from ablations.study.loader import load_study
    from ablations.workflows.computed_studies import compute_sheet
    from ablations.workflows.estimates import combine, estimate

    loaded = load_study(study, overrides)
    if sheet := compute_sheet(loaded, None):
        print_sheet(sheet, format)
        return
    opened, seen = Store(store), set[str]()
    resources = Resources(workers=workers, threads=threads) if probe else None
    with opened.cache_for_looking() as cache:
        studies = [*load_included(loaded).values(), loaded]
        *included, own = [estimate(x, opened, cache, resources, say, seen) for x in studies]
    print_sheet(combine(own, included), format)
