"""`ablate report`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from ablations.cli import options
from ablations.cli.output import require_html, say, write_file
from ablations.study.overrides import Overrides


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
