"""`ablate plan` and `check`: what to know before a run."""

from typing import Annotated

from typer import Exit, Option

from ablations.cli import options
from ablations.cli.output import print_table, say


def plan(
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
    probe: Annotated[bool, Option(help="Time a few steps of each row on this machine.")] = True,
) -> None:
    """Show the rows, what is already trained, and the time, memory and disk still needed."""
    from ablations.commands.computing import nothing_to_train
    from ablations.commands.estimating import combine, estimate
    from ablations.commands.finding import cache_for_looking
    from ablations.execution.engines import Resources
    from ablations.store.store import Store
    from ablations.study.loading import load_included, load_study

    loaded = load_study(study, options.overrides(scale, data, languages, seeds, assignments))
    if loaded.file.computed:
        print_table(nothing_to_train(loaded), format)
        return
    opened, seen = Store(store), set[str]()
    resources = Resources(workers=workers, threads=threads) if probe else None
    with cache_for_looking(opened) as cache:
        studies = [*load_included(loaded).values(), loaded]
        *included, own = [estimate(x, opened, cache, resources, say, seen) for x in studies]
    print_table(combine(own, included), format)


def check(
    study: options.Study,
    scale: options.Scale = None,
    data: options.Data = None,
    languages: options.Languages = None,
    seeds: options.Seeds = None,
    assignments: options.Set = None,
    store: options.Store = options.DEFAULT_STORE,
    format: options.Format = "text",
) -> None:
    """Test each row's model for leaks and other faults. It needs no corpus."""
    from ablations.commands.checking import check_study
    from ablations.study.loading import load_study

    sheet = check_study(
        load_study(study, options.overrides(scale, data, languages, seeds, assignments))
    )
    print_table(sheet, format)
    raise Exit(0 if sheet.data["passed"] else 2)
