"""`ablate plan` and `check`: what to know before a run."""

from typing import Annotated

from typer import Exit, Option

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
    probe: Annotated[bool, Option(help="Time a few steps of each row on this machine.")] = True,
) -> None:
    """Show the rows, what is already trained, and the time, memory and disk still needed."""
    from ablations.execution.engines import Resources
    from ablations.store.store import Store
    from ablations.study.loading import load_included, load_study
    from ablations.workflows.computing import compute_sheet
    from ablations.workflows.estimating import combine, estimate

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


@options.with_overrides
def check(
    overrides: Overrides,
    study: options.Study,
    store: options.Store = options.DEFAULT_STORE,
    format: options.Format = "text",
) -> None:
    """Test each row's model for leaks and other faults. It needs no corpus."""
    from ablations.study.loading import load_study
    from ablations.workflows.checking import check_study

    sheet = check_study(load_study(study, overrides))
    print_sheet(sheet, format)
    raise Exit(0 if sheet.data["passed"] else 2)
