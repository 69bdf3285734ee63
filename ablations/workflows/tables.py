"""A plan's table, with its claims' scorecard."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ablations.analysis.claims import judge_claims
from ablations.analysis.table import Table, build_table
from ablations.planning.amendments import amendments_of
from ablations.planning.results import read_results
from ablations.planning.runs import require_metric
from ablations.records.plan import Plan
from ablations.records.results import StudyResults
from ablations.report.sheets import Sheet, sheet_of
from ablations.store.store import Store
from ablations.study.overrides import Overrides
from ablations.study.schema import Claim
from ablations.workflows.computed_studies import stored_sheet
from ablations.workflows.lookup import find_plan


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
        amended = [x for other in plan.included.values() for x in amendments_of(other)]
        results = replace(results, warnings=[*results.warnings, *amended])
    return build_table(results)


def find_sheet(
    study: str | Path,
    overrides: Overrides,
    store: Store,
    split: str | None,
    metrics: Sequence[str] = (),
) -> Sheet:
    if sheet := stored_sheet(study, overrides, store):
        return sheet
    plan = find_plan(study, overrides, store)
    for metric in metrics:
        require_metric("--metric", metric, plan.metrics)
    return sheet_of(replace(tabulate(store, plan, split), picked=metrics))
