"""`ablate status`."""

import json
from typing import Annotated

from typer import Argument

from ablations.cli import options
from ablations.study.overrides import Overrides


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
    from ablations.redaction import without_secrets
    from ablations.store.store import Store
    from ablations.workflows.lookup import find_plan
    from ablations.workflows.status import describe_status, study_status

    opened = Store(store)
    plans = (
        [find_plan(study, overrides, opened)]
        if study
        else [without_secrets(with_staleness(opened, plan)) for plan in opened.plans()]
    )
    statuses = [study_status(opened, plan) for plan in plans]
    if format == "json":
        print(json.dumps(statuses[0] if study else {"studies": statuses}, indent=2))
    elif not statuses:
        print(f"No study has been run in {store}.")
    else:
        for found in statuses:
            print(*describe_status(found, bool(study), options.store_flag(store)), sep="\n")
