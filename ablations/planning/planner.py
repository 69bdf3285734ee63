"""A study's plan as far as the store lets it be known."""

from pathlib import Path
from typing import Any

from ablations.planning.origin import own_title
from ablations.planning.runs import plan_study
from ablations.planning.tuning import with_searches
from ablations.records.plan import Plan, Setup
from ablations.store.store import Store
from ablations.study.loading import Study, load_included
from ablations.study.rows import expand_rows


def sameness(row: Setup, base: Setup) -> list[Any]:
    """The question under which the store keeps a check's finding that the two compute the same."""
    return [
        "computes the base",
        *((x.training_identity, x.evaluation_identity) for x in (row, base)),
    ]


class Planner:
    def __init__(self, study: Study, store: Store, cache: Path, outline: bool = False) -> None:
        self.study, self.rows, self._store, self._cache = study, expand_rows(study), store, cache
        included = load_included(study, outline)
        first = plan_study(study, self.rows, cache)
        self.first = first.model_copy(update={"title": own_title(store, first)})
        """Before any search."""
        self.included = {name: Planner(x, store, cache, outline) for name, x in included.items()}

    def plan(self, may_ask: bool = False) -> Plan:
        """Only with `may_ask` do searches go beyond what the store holds."""
        store = self._store
        plan = with_searches(self.study, self.rows, self.first, store, self._cache, may_ask)
        rows = [
            row.model_copy(update={"computes_the_base": True})
            if row.setup.plugins and store.answer(sameness(row.setup, plan.rows[0].setup))
            else row
            for row in plan.rows
        ]
        included = {name: planner.plan(may_ask) for name, planner in self.included.items()}
        return plan.model_copy(update={"rows": rows, "included": included})
