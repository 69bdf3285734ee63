"""A study's plan as far as the store lets it be known."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ablations.planning.amendments import with_amendments
from ablations.planning.matching import matched_rows
from ablations.planning.origin import own_title
from ablations.planning.repeats import Repeats
from ablations.planning.runs import plan_study, with_reported_split
from ablations.planning.sequential import SequentialSeeds
from ablations.planning.tuning import with_searches
from ablations.records.plan import Plan, Setup
from ablations.store.store import Store
from ablations.study.included import load_included
from ablations.study.loader import Study
from ablations.study.schema import Claim
from ablations.study.variants import expand_rows


def sameness(row: Setup, base: Setup) -> list[Any]:
    """The question under which the store keeps a check's finding that the two compute the same."""
    return [
        "computes the baseline",
        *((x.training_identity, x.evaluation_identity) for x in (row, base)),
    ]


class Planner:
    def __init__(
        self,
        study: Study,
        store: Store,
        cache: Path,
        outline: bool = False,
        claims: Sequence[Claim] = (),
    ) -> None:
        """`claims` are those that a study which includes this one makes about it."""
        self.study, self.rows, self._store, self._cache = study, expand_rows(study), store, cache
        included = load_included(study, outline)
        if not outline:  # counting builds the models
            self.rows = matched_rows(study, self.rows, store, cache)
        self.repeats = Repeats(store)
        first = self.repeats.applied_to(plan_study(study, self.rows, cache))
        first = first.model_copy(update={"title": own_title(store, first)})
        self.first = with_amendments(store, first)
        """Before any tuning or interim analysis."""
        about = {x: [y for y in study.file.claims if y.study == x] for x in (None, *included)}
        self.rounds = SequentialSeeds(store, [*claims, *about[None]])
        self.included = {
            name: Planner(other, store, cache, outline, about[name])
            for name, other in included.items()
        }

    def plan(self, may_ask: bool = False) -> Plan:
        """Only with `may_ask` do searches go beyond what the store holds."""
        store = self._store
        plan = with_searches(
            self.study, self.rows, self.first, store, self._cache, self.repeats, may_ask
        )
        plan = with_reported_split(self.study, store, plan)
        rows = [
            row.model_copy(update={"computes_the_base": True})
            if row.setup.plugins and store.answer(sameness(row.setup, plan.base_of(row).setup))
            else row
            for row in plan.rows
        ]
        included = {name: planner.plan(may_ask) for name, planner in self.included.items()}
        update = {"rows": rows, "included": included, "answers": sorted(store.answered)}
        return self.rounds.advance(plan.model_copy(update=update))
