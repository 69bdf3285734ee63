"""Which plan a command that trains nothing is about."""

from pathlib import Path

from ablations.planning.origin import came_from
from ablations.planning.planner import Planner
from ablations.planning.staleness import with_staleness
from ablations.records.plan import Plan
from ablations.redaction import without_secrets
from ablations.store.store import Store
from ablations.study.loader import Study, load_study, read_study
from ablations.study.overrides import Overrides
from lightning_modules.errors import InputError


def stored_plans(study: str | Path, store: Store, surely: bool = False) -> list[Plan]:
    """With every preset and on every corpus; the last to be run comes first."""
    plans = store.plans()
    named = [plan for plan in plans if str(study) in (plan.name, plan.title)]
    try:
        path, document, file = read_study(study)
    except InputError:
        # Its file may be gone or broken, while its results are as good as ever.
        if found := named or [x for x in plans if x.source == str(Path(study).absolute())]:
            return found
        raise
    own = [plan for plan in plans if came_from(store, plan, path, document.text, surely)]
    return [plan for plan in own if plan.name == (file.name or path.stem)] or named


def fresh_plan(study: Study, store: Store, cache: Path, outline: bool = False) -> Plan:
    plan = Planner(study, store, cache, outline).plan()
    same = (
        x
        for x in store.plans()
        if x.rows[0].runs[:1] == plan.rows[0].runs[:1] and x.claims == plan.claims
    )
    return plan.model_copy(update={"computed": next(same, plan).computed})


def find_plan(study: str | Path, overrides: Overrides, store: Store) -> Plan:
    """Given only its name, the study as it was last run. Only flags can make it run user code."""
    return without_secrets(plan_with_secrets(study, overrides, store))


def plan_with_secrets(study: str | Path, overrides: Overrides, store: Store) -> Plan:
    if not overrides and (plans := stored_plans(study, store)):
        return with_staleness(store, plans[0])
    loaded = load_study(study, overrides, outline=not overrides)
    if loaded.file.computed:
        raise InputError(f"{loaded.name} has not been run, or trains nothing: {loaded.command}")
    with store.cache_for_looking() as cache:
        return fresh_plan(loaded, store, cache, outline=not overrides)
