"""Which plan a command that trains nothing is about."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ablations.plan import Plan
from ablations.store.store import Store
from ablations.study.loading import Overrides, Study, load_included, load_study, read_study
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from ablations.analysis.table import Table
    from ablations.report.sheets import Sheet


@contextmanager
def cache_for_looking(store: Store) -> Iterator[Path]:
    """Looking creates no store, and works on one that cannot be written."""
    if store.is_writable:
        yield store.cache
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)


def stored_plans(study: str | Path, store: Store) -> list[Plan]:
    """At every scale and on every corpus; the last to be run comes first."""
    plans = store.plans()
    if named := [plan for plan in plans if str(study) in (plan.name, plan.title)]:
        return named
    try:
        path, _, file = read_study(study)
    except InputError:
        # Its file may be gone or broken, while its results are as good as ever.
        if by_file := [plan for plan in plans if plan.source == str(Path(study).absolute())]:
            return by_file
        raise
    return [plan for plan in plans if plan.name == (file.name or path.stem)]


def fresh_plan(study: Study, store: Store, cache: Path) -> Plan:
    from ablations.study.planning import plan_study
    from ablations.study.rows import expand_rows
    from ablations.study.tuning import with_searches

    if study.file.computed:
        raise InputError(f"{study.name} trains nothing. `ablate run {study.name}` computes it.")
    rows = expand_rows(study)
    plan = with_searches(study, rows, plan_study(study, rows, cache), store, cache, may_ask=False)
    included = {name: fresh_plan(x, store, cache) for name, x in load_included(study).items()}
    known = next(
        (
            stored
            for stored in store.plans()
            if stored.rows[0] == plan.rows[0] and stored.claims == plan.claims
        ),
        plan,
    )
    return plan.model_copy(update={"included": included, "computed": known.computed})


def _as_last_run(study: str | Path, plans: list[Plan]) -> Plan | None:
    """A file must not be answered with another study that has its name."""
    if not plans or str(study) in (plans[0].name, plans[0].title):
        return next(iter(plans), None)
    try:
        path, document, _ = read_study(study)
    except InputError:
        return plans[0]
    for plan in plans:
        if plan.study_text == document.text:
            return plan
        if plan.source == str(path):
            warning = f"{document.name} has changed since it was last run. This is that run."
            return plan.model_copy(update={"warnings": [*plan.warnings, warning]})
    return None


def find_plan(study: str | Path, overrides: Overrides, store: Store) -> Plan:
    """Given only its name, the study as it was last run."""
    if not overrides and (plan := _as_last_run(study, stored_plans(study, store))):
        return plan
    with cache_for_looking(store) as cache:
        return fresh_plan(load_study(study, overrides), store, cache)


def find_table(
    study: str | Path, overrides: Overrides, store: Store, split: str | None
) -> "Table | Sheet":
    from ablations.commands.computing import stored_sheet, titled_sheet
    from ablations.commands.tabling import tabulate

    if not overrides and (sheet := titled_sheet(str(study), store)):
        return sheet
    if not stored_plans(study, store) and read_study(study)[2].computed:
        return stored_sheet(load_study(study, overrides), store)
    return tabulate(store, find_plan(study, overrides, store), split)
