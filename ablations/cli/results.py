"""`ablate table`, `report` and `status`. None loads torch."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from ablations.cli import options
from ablations.cli.output import print_table, say, write_file


def table(
    study: options.Study,
    scale: options.Scale = None,
    data: options.Data = None,
    languages: options.Languages = None,
    seeds: options.Seeds = None,
    assignments: options.Set = None,
    store: options.Store = options.DEFAULT_STORE,
    split: options.Split = None,
    format: options.Format = "text",
) -> None:
    """Print the table so far."""
    from ablations.commands.finding import find_table
    from ablations.store.store import Store

    overrides = options.overrides(scale, data, languages, seeds, assignments)
    print_table(find_table(study, overrides, Store(store), split), format)


def report(
    study: options.Study,
    scale: options.Scale = None,
    data: options.Data = None,
    languages: options.Languages = None,
    seeds: options.Seeds = None,
    assignments: options.Set = None,
    store: options.Store = options.DEFAULT_STORE,
    split: options.Split = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.html")] = Path("report.html"),
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Also save each figure as a file there.")
    ] = None,
    figure_format: Annotated[Literal["pdf", "svg", "png"], Option(case_sensitive=False)] = "pdf",
) -> None:
    """Write one self-contained HTML page on the study."""
    from ablations.commands.finding import find_table
    from ablations.report.figures import save_figures
    from ablations.report.page import render_page
    from ablations.report.sheets import Sheet, render_sheet_html
    from ablations.store.store import Store

    overrides = options.overrides(scale, data, languages, seeds, assignments)
    found = find_table(study, overrides, Store(store), split)
    for warning in found.warnings:
        say(f"Warning: {warning}")
    if isinstance(found, Sheet):
        write_file(output, render_sheet_html(found, "sheet.html"))
        return
    write_file(output, render_page(found))
    for path in save_figures(found, figures, figure_format) if figures else ():
        say(f"Wrote {path}")


def status(
    study: Annotated[
        str | None, Argument(metavar="[STUDY]", help="Default: every study in the store.")
    ] = None,
    scale: options.Scale = None,
    data: options.Data = None,
    languages: options.Languages = None,
    seeds: options.Seeds = None,
    assignments: options.Set = None,
    store: options.Store = options.DEFAULT_STORE,
    format: options.PlainFormat = "text",
) -> None:
    """Show what is finished, running and still to do."""
    from ablations.commands.finding import find_plan
    from ablations.commands.status import describe_status, study_status
    from ablations.store.store import Store

    opened = Store(store)
    overrides = options.overrides(scale, data, languages, seeds, assignments)
    plans = [find_plan(study, overrides, opened)] if study else opened.plans()
    statuses = [study_status(opened, plan) for plan in plans]
    if format == "json":
        print(json.dumps(statuses[0] if study else {"studies": statuses}, indent=2))
    elif not statuses:
        print(f"No study has been run in {store}.")
    else:
        for found in statuses:
            print(*describe_status(found, in_detail=bool(study)), sep="\n")
