"""`run`: validate everything, train what is missing, and return the table."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ablations.analysis.flags import some_names
from ablations.analysis.table import Table
from ablations.execution.budget import Budget
from ablations.execution.coordinator import Coordinator
from ablations.execution.engines import Resources
from ablations.execution.progress import Progress
from ablations.planning.entries import Entry, entries
from ablations.planning.ids import identify
from ablations.planning.planner import Planner
from ablations.planning.repairs import discard_defects, require_weights_for_new_defaults
from ablations.planning.runs import prepare_data, require_metric
from ablations.planning.staleness import with_staleness
from ablations.records.plan import Plan
from ablations.report.sheets import Sheet, sheet_of
from ablations.store.removal import discard_trainings, other_plans
from ablations.store.sources import keep_sources
from ablations.store.store import Store
from ablations.study.loading import load_study
from ablations.study.overrides import Overrides
from ablations.study.rows import expand_rows
from ablations.tracking.trackers import Servers, Trackers
from ablations.workflows.checking import require_sound_plugins
from ablations.workflows.claiming import compute_claims, require_testable
from ablations.workflows.computing import compute_sheet
from ablations.workflows.sharing import require_suited, suited
from ablations.workflows.tables import tabulate
from lightning_modules.data.readers.records import counted
from lightning_modules.errors import InputError


class Finished(NamedTuple):
    sheet: Sheet
    some_failed: bool = False


def require_ready(planner: Planner, store: Store, say: Callable[[str], None]) -> None:
    """Every check that can be made before training."""
    study, rows = planner.study, planner.rows
    for note in prepare_data(study, rows, planner.first, store.cache):
        say(note)
    plan = planner.plan(may_ask=True)
    require_testable(study, plan)
    require_sound_plugins(study, rows, plan, store, say)


def run_study(
    name: str | Path,
    overrides: Overrides,
    store: Store,
    resources: Resources,
    servers: Servers,
    retrain: bool,
    retrain_shared: bool = False,
    *,
    budget: str | None = None,
    metrics: Sequence[str] = (),
    require_claims: bool = False,
) -> Finished:
    clock, study = Budget(budget), load_study(name, overrides)
    if require_claims and not study.file.claims:
        raise InputError(f"--require-claims: {study.document.name} has no 'claims:' to require.")
    if sheet := compute_sheet(study, store):
        return Finished(sheet)
    require_suited(resources, study)
    expand_rows(study)  # a faulty file creates no store
    store.create()
    with Progress() as progress:
        own = Planner(study, store, store.cache)
        planners = [*own.included.values(), own]
        for metric in metrics:
            require_metric("--metric", metric, own.first.metrics)
        resources = suited(resources, [(x.study, x.first) for x in planners], metrics)
        for planner in planners:
            require_ready(planner, store, progress.say_once)
            if not (retrain or retrain_shared):
                settings = [pair for row in planner.rows for pair in row.settings.items()]
                chosen = {key for key, setting in settings if not setting.preset}
                require_weights_for_new_defaults(store, planner.plan(), chosen)
        trackers = Trackers(store, servers, lambda text: progress.say(f"Warning: {text}"), tabulate)
        with closing(Coordinator(store, resources, progress, clock)) as coordinator:
            if retrain or retrain_shared:
                coordinator.start()  # an engine that cannot start must not cost the old results
                _discard(store, [x.plan() for x in planners], retrain_shared, progress.say)
            tables = [_run(x, store, coordinator, trackers, progress) for x in planners]
        if coordinator.stopped and (why := coordinator.failures.reason_to_stop()):
            progress.say(f"Stopped: {why}. Fix that, and the same command resumes.")
        elif coordinator.stopped:
            without = " without --retrain" * (retrain or retrain_shared)
            progress.say(f"The budget of {budget} is used up. The same command{without} goes on.")
    return Finished(
        sheet_of(replace(tables[-1], picked=metrics)), bool(coordinator.failures.causes)
    )


def _discard(store: Store, plans: Sequence[Plan], shared: bool, say: Callable[[str], None]) -> None:
    runs = {run.training_id: run for plan in plans for run in plan.all_runs()}
    # Fresh rounds may reach any of the seeds.
    later = (identify(row.setup, n) for x in plans if x.looks for row in x.rows for n in x.seeds)
    runs |= {run.training_id: run for run in later}
    for other in () if shared else other_plans(store, plans):
        if kept := sum(bool(runs.pop(run.training_id, None)) for run in other.all_runs()):
            say(
                f"Keeping {counted(kept, 'training')} that {other.title} uses too. "
                "--retrain-shared would discard those as well."
            )
    discard_trainings(store, runs.values())


def _run(
    planner: Planner, store: Store, coordinator: Coordinator, trackers: Trackers, progress: Progress
) -> Table:
    plan = planner.first

    def replan() -> Plan:
        nonlocal plan
        before, plan = plan, store.remember(planner.plan(may_ask=True))
        keep_sources(store, [entry.setup for entry in entries(plan)])
        _announce_round(before, plan, progress)
        trackers.plan = plan
        return plan

    # Every round that is replayed reads runs, so each is mended before the next is believed.
    while True:
        planner.rounds.forget()
        plan = store.remember(planner.plan(may_ask=True))
        repairs = discard_defects(store, plan)
        for repair in repairs:
            progress.say(f"Warning: {repair}")
        if not (repairs and plan.looks):
            break
    keep_sources(store, [entry.setup for entry in entries(plan)])
    if changed := planner.repeats.changed:
        progress.say(
            f"The data has changed in {', '.join(sorted(changed)[:3])}. The runs that read it are "
            "repeated, and the older ones stay in the store."
        )
    _announce(store, plan, coordinator.missing(plan), progress)
    table = None
    with ExitStack() as ending:
        try:
            with trackers.live(plan):
                coordinator.complete(plan, replan)
                ending.enter_context(progress.waiting(trackers.state))
            if computed := compute_claims(store, plan):
                plan = store.remember(plan.model_copy(update={"computed": computed}))
            table = tabulate(
                store, with_staleness(store, plan), failures=coordinator.failures.causes
            )
        finally:
            trackers.sync(plan, table)
    return table


def _announce(store: Store, plan: Plan, missing: Sequence[Entry], progress: Progress) -> None:
    runs = {entry.run.id for entry in entries(plan)}
    trained = sum(store.folder(entry.run).training.can_be_scored() for entry in missing)
    counts = {"train": len(missing) - trained, "score": trained}
    what = ", ".join(f"{n} to {verb}" for verb, n in counts.items() if n) or "all are trained"
    so_far = " so far" if plan.ahead or not all(row.runs for row in plan.rows) else ""
    size = f"{counted(len(plan.rows), 'row')}, {counted(len(runs), 'run')}"
    progress.say(f"{plan.title}: {size}{so_far}, {what}.")
    for warning in plan.warnings if missing else ():
        progress.say(f"Warning: {warning}")


def _announce_round(before: Plan, plan: Plan, progress: Progress) -> None:
    pairs = zip(before.rows, plan.rows, strict=True)
    grown = [row for earlier, row in pairs if 0 < len(earlier.runs) < len(row.runs)]
    if grown:
        names = some_names([row.name for row in grown])
        progress.say(f"Next round: {max(len(row.runs) for row in grown)} seeds for {names}.")
