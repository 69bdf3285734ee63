"""`ablate methods`, `export` and `import`: a study on its way to a paper or to a co-author."""

import shlex
import textwrap
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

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
    from ablations.workflows.finding import find_plan
    from ablations.workflows.methods import methods

    opened = Store(store)
    text, warnings = methods(opened, find_plan(study, overrides, opened))
    for warning in warnings:
        say(f"Warning: {warning}")
    text = escape(text) if format == "latex" else text
    print(textwrap.fill(text, width(), break_long_words=False, break_on_hyphens=False))


@options.with_overrides
def export(
    overrides: Overrides,
    study: options.Study,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")],
    store: options.Store = options.DEFAULT_STORE,
    weights: Annotated[
        bool, Option("--weights", help="Also the weights, and unfinished runs' checkpoints.")
    ] = False,
    with_imports: Annotated[
        bool, Option("--with-imports", help="Also the local files that your code imports.")
    ] = False,
    with_output: Annotated[
        bool, Option("--with-output", help="Also what your program printed, and its metrics.json.")
    ] = False,
    scores_only: Annotated[
        bool, Option("--scores-only", help="Just what the table and the curves need.")
    ] = False,
) -> None:
    """Pack a study, its code and its runs into one file, for `ablate import`."""
    from ablations.store.archive.packing import Extras
    from ablations.store.store import Store
    from ablations.workflows.exporting import export_study
    from lightning_modules.data.readers.records import counted

    extras = Extras(weights, with_imports, with_output)
    plan, packed = export_study(study, overrides, Store(store), output, extras, scores_only)
    runs = counted(packed.finished_runs, "finished run")
    say(f"Wrote {output}: {plan.title}, {runs}, {output.stat().st_size / 1e6:,.1f} MB.")
    if packed.files:
        say(f"It holds these files of yours: {', '.join(packed.files)}.")
    if packed.redacted:
        say(f"Secrets were replaced by *** in: {', '.join(packed.redacted)}.")
    if packed.left_out:
        names = ", ".join(packed.left_out)
        say(f"To extend the study, its reader also needs: {names}. --with-imports adds them.")
    if packed.lacks_program_output:
        say("To read other metrics from these runs, they need --with-output.")


def import_study(
    file: Annotated[Path, Argument(metavar="FILE", help="What `ablate export` wrote.")],
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Merge an export into the store. None of its code is run."""
    from ablations.store.archive.unpacking import unpack
    from ablations.store.store import Store
    from ablations.tasks import TASKS
    from lightning_modules.data.readers.records import counted

    found = unpack(Store(store), file, TASKS)
    known = f", and {found.known:,} that the store had already" * bool(found.known)
    say(f"Imported {found.plan.title}: {counted(found.added, 'new run')}{known}.")
    flag = options.store_flag(store)
    say(f"To read it: ablate table {shlex.quote(found.plan.title)}{flag}")
    if found.project:
        say(f"Its study file and code are in {found.project}. Read them before you run them.")
    if names := ", ".join(found.incomplete):
        say(f"To extend it, get the originals of these from its author: {names}.")
    say(f"To go on: {found.plan.command}{flag}")
