"""`ablate methods`."""

import textwrap
from typing import Annotated, Literal

from typer import Option

from ablations.cli import options
from ablations.cli.output import say, width
from ablations.study.overrides import Overrides


@options.with_overrides
def methods(
    overrides: Overrides,
    study: options.Study,
    store: options.Store = options.DEFAULT_STORE,
    format: Annotated[
        Literal["text", "latex"], Option("--format", case_sensitive=False, help="How to print it.")
    ] = "text",
) -> None:
    """Write the methods paragraph from what was really run."""
    from ablations.report.formats.tex_escape import escape
    from ablations.store.store import Store
    from ablations.workflows.lookup import find_plan
    from ablations.workflows.methods import methods

    opened = Store(store)
    text, warnings = methods(opened, find_plan(study, overrides, opened))
    for warning in warnings:
        say(f"Warning: {warning}")
    text = escape(text) if format == "latex" else text
    print(textwrap.fill(text, width(), break_long_words=False, break_on_hyphens=False))
