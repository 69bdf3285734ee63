"""Which plan a command that trains nothing is about."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ablations.plan import Plan
from ablations.store.store import Store
from ablations.study.loading import Overrides, Study, load_study, read_study
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from ablations.analysis.table import Table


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

    rows = expand_rows(study)
    return with_searches(study, rows, plan_study(study, rows, cache), store, cache, may_ask=False)


def find_plan(study: str | Path, overrides: Overrides, store: Store) -> Plan:
    """Given only its name, the study as it was last run."""
    if not overrides and (plans := stored_plans(study, store)):
        return plans[0]
    with cache_for_looking(store) as cache:
        return fresh_plan(load_study(study, overrides), store, cache)


def find_table(study: str | Path, overrides: Overrides, store: Store, split: str | None) -> "Table":
    from ablations.analysis.table import build_table
    from ablations.store.reading import read_results

    return build_table(read_results(store, find_plan(study, overrides, store), split))
