"""`ablate export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ablations.cli import options
from ablations.cli.output import say
from ablations.study.overrides import Overrides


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
    from ablations.store.archive.writer import Extras
    from ablations.store.store import Store
    from ablations.workflows.exports import export_study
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
