"""`export`: which study, whether it is whole, and how much of each run goes along."""

from functools import partial
from pathlib import Path

from ablations.analysis.resampling import condensed
from ablations.planning.repairs import defects
from ablations.records.plan import Plan
from ablations.store.archive import plans_in
from ablations.store.archive.writer import Extras, Packing, pack
from ablations.store.store import Store
from ablations.study.overrides import Overrides
from ablations.tasks.registry import from_counts
from ablations.workflows.lookup import plan_with_secrets, stored_plans
from lightning_modules.errors import InputError


def export_study(
    study: str, overrides: Overrides, store: Store, output: Path, extras: Extras, scores_only: bool
) -> tuple[Plan, Packing]:
    if scores_only and (extras.weights or extras.program_output):
        flag = "--weights" if extras.weights else "--with-output"
        raise InputError(f"Choose {flag} or --scores-only, not both.")
    if not (plans := stored_plans(study, store)):
        raise InputError(f"{study} has no runs in {store.root} to export.")
    plan = plan_with_secrets(study, overrides, store) if overrides else plans[0]
    for defect in defects(store, plan, extras.weights):
        if defect.is_damage:
            raise InputError(f"{defect.cause}. `ablate run` makes it again; export after that.")
    scorers = {
        metric.name: function
        for own in plans_in(plan)
        for metric in own.metrics
        if (function := from_counts(own.rows[0].setup, metric))
    }
    condense = partial(condensed, from_counts=scorers) if scores_only else None
    return plan, pack(store, plan, output, extras, condense)
