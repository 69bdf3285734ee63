"""`ablate table`."""

from ablations.cli import options
from ablations.cli.output import print_sheet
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
