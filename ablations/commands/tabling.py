"""A plan's table, with its claims' scorecard."""

from collections.abc import Mapping
from dataclasses import replace

from ablations.analysis.claims import judge_claims
from ablations.analysis.table import Table, build_table
from ablations.plan import Plan
from ablations.results import StudyResults
from ablations.store.reading import read_results
from ablations.store.store import Store
from ablations.study.schema import Claim


def tabulate(
    store: Store, plan: Plan, split: str | None = None, failures: Mapping[str, str] = {}
) -> Table:
    results = read_results(store, plan, split, failures)
    if plan.claims:
        studies: dict[str | None, StudyResults] = {None: results}
        for name, included in plan.included.items():
            studies[name] = read_results(store, included, split)
        claims = [Claim.model_validate(claim) for claim in plan.claims]
        results = replace(results, claims=judge_claims(claims, studies, plan.computed))
    return build_table(results)
