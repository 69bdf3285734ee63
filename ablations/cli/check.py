"""`ablate check`."""

from typer import Exit

from ablations.cli import options
from ablations.cli.output import print_sheet
from ablations.study.overrides import Overrides


@options.with_overrides
def check(
    overrides: Overrides,
    study: options.Study,
    store: options.Store = options.DEFAULT_STORE,
    format: options.Format = "text",
) -> None:
    """Test each variant's model for leaks and other faults. It needs no corpus."""
    from ablations.study.loader import load_study
    from ablations.workflows.checks import check_study

    sheet = check_study(load_study(study, overrides))
    print_sheet(sheet, format)
    raise Exit(0 if sheet.data["passed"] else 2)
