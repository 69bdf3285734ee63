"""`ablate table`, `report` and `status`. None loads torch."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ablations.cli import options
from ablations.cli.output import print_sheet, require_html, say, write_file
from ablations.study.overrides import Overrides


@options.with_overrides
def table(
    overrides: Overrides,
    study: options.Study,
    store: options.Store = options.DEFAULT_STORE,
    split: options.Split = None,
    format: options.Format = "text",
    details: options.Details = False,
    metrics: options.Metrics = None,
) -> None:
    """Print the table so far."""
    from ablations.store.store import Store
    from ablations.workflows.tables import find_sheet

    sheet = find_sheet(study, overrides, Store(store), split, options.names(metrics))
    print_sheet(sheet, format, details)


@options.with_overrides
def report(
    overrides: Overrides,
    study: options.Study,
    store: options.Store = options.DEFAULT_STORE,
    split: options.Split = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.html")] = Path("report.html"),
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also save each figure as a file there.")
    ] = None,
    figure_format: Annotated[Literal["pdf", "svg", "png"], Option(case_sensitive=False)] = "pdf",
) -> None:
    """Write one self-contained HTML page on the study."""
    from ablations.report.formats.page import render_page
    from ablations.report.plots.figures import save_figures
    from ablations.store.store import Store
    from ablations.workflows.tables import find_sheet

    require_html(output)
    found = find_sheet(study, overrides, Store(store), split)
    for warning in found.warnings:
        say(f"Warning: {warning}")
    write_file(output, render_page(found))
    for path in (
        save_figures(found.table, figures, figure_format) if figures and found.table else ()
    ):
        say(f"Wrote {path}")


@options.with_overrides
def status(
    overrides: Overrides,
    study: Annotated[
        str | None, Argument(metavar="[STUDY]", help="Default: every study in the store.")
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    format: options.PlainFormat = "text",
) -> None:
    """Show what is finished, running and still to do."""
    from ablations.planning.staleness import with_staleness
    from ablations.store.store import Store
    from ablations.workflows.finding import find_plan
    from ablations.workflows.status import describe_status, study_status

    opened = Store(store)
    plans = (
        [find_plan(study, overrides, opened)]
        if study
        else [with_staleness(opened, plan) for plan in opened.plans()]
    )
    statuses = [study_status(opened, plan) for plan in plans]
    if format == "json":
        print(json.dumps(statuses[0] if study else {"studies": statuses}, indent=2))
    elif not statuses:
        print(f"No study has been run in {store}.")
    else:
        for found in statuses:
            print(*describe_status(found, bool(study), options.store_flag(store)), sep="\n")
