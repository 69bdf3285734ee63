"""`ablate check`."""

from typing import Annotated

from typer import Exit, Option

from ablations.cli import options
from ablations.cli.output import print_sheet
from ablations.study.overrides import Overrides


@options.with_overrides
def check(
    overrides: Overrides,
    study: options.Study,
    store: options.Store = options.DEFAULT_STORE,
    format: options.Format = "text",
    gpus: Annotated[
        float | None, Option(metavar="N", help="GPUs for a script's run, as for `ablate run`.")
    ] = None,
) -> None:
    """Test each variant's model for leaks and other faults, or try a script's baseline once."""
    from ablations.store.store import Store
    from ablations.study.loader import load_study
    from ablations.workflows.checks import check_study

    sheet = check_study(load_study(study, overrides), Store(store), gpus)
    print_sheet(sheet, format)
    raise Exit(0 if sheet.data["passed"] else 2)
