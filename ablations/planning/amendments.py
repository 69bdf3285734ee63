"""A study whose seeds or margins were changed after its results were seen must say so."""

from collections.abc import Iterator

from ablations.records.digest import digest
from ablations.records.margins import Margin
from ablations.records.plan import Plan, PlannedRow, Rule
from ablations.store.store import Store


def with_amendments(store: Store, plan: Plan) -> Plan:
    earlier = next((x for x in store.plans() if x.title == plan.title), None)
    if earlier is None or not _has_shown_results(store, earlier, plan):
        return plan
    plan = plan.model_copy(update={"declared": earlier.declared or earlier.rule})
    return plan.model_copy(update={"warnings": [*plan.warnings, *amendments_of(plan)]})


def amendments_of(plan: Plan) -> list[str]:
    changes = "; ".join(_changes(plan.declared or plan.rule, plan.rule))
    warning = f"{plan.name} was changed after its results were seen"
    return [f"{warning}, so the false-positive rate may exceed 5%: {changes}."] if changes else []


def _has_shown_results(store: Store, earlier: Plan, plan: Plan) -> bool:
    """Of two variants that are still there, whatever their seeds and however they are scored."""

    def identity(row: PlannedRow) -> str:
        untuned = [row.name, row.changes, row.setup.data_label]
        return digest(untuned if plan.tune else row.setup.training_identity)

    present = set(map(identity, plan.rows))
    seen = [
        row
        for row in earlier.rows
        if identity(row) in present
        and (earlier.declared or any(store.folder(run).record() for run in row.runs))
    ]
    return len(seen) >= 2


def _seeds(rule: Rule) -> str:
    if rule.looks:
        return f"{rule.looks[0]}..{rule.looks[-1]}"
    count = len(rule.seeds)
    return str(count if rule.seeds == list(range(1, count + 1)) else rule.seeds)


def _changes(before: Rule, now: Rule) -> Iterator[str]:
    if _seeds(before) != _seeds(now):
        yield f"seeds from {_seeds(before)} to {_seeds(now)}"
    for metric in dict.fromkeys([*before.margins, *now.margins]):
        old, new = (
            Margin.parse(x.margins[metric]) if metric in x.margins else "none"
            for x in (before, now)
        )
        if old != new:
            yield f"the margin of {metric} from {old} to {new}"
