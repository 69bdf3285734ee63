"""`ablate run` from top to bottom: load the study, plan its runs, execute them, analyse them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from ablations.analysis.flags import some_names
from ablations.analysis.table import Table
from ablations.execution.budget import Budget
from ablations.execution.coordinator import Coordinator
from ablations.execution.engines import Resources
from ablations.execution.progress import Progress
from ablations.execution.shared_gpu.suitability import suitable_sharing
from ablations.planning.entries import Entry, entries
from ablations.planning.ids import identify
from ablations.planning.parents import discard_unusable_parents
from ablations.planning.planner import Planner
from ablations.planning.repairs import discard_defects, require_weights_for_new_defaults
from ablations.planning.runs import prepare_data, require_metric
from ablations.planning.staleness import with_staleness
from ablations.records.plan import Plan, with_parents
from ablations.report.sheets import Sheet, sheet_of
from ablations.store.removal import discard_trainings, other_plans
from ablations.store.sources import keep_sources
from ablations.store.store import Store
from ablations.study.loader import Given, Study, load_study
from ablations.study.overrides import Overrides
from ablations.study.variants import expand_rows
from ablations.tasks.abilities import SpreadsOverDevices
from ablations.tracking.trackers import Servers, Trackers
from ablations.workflows.checks import require_sound_plugins
from ablations.workflows.claims import compute_claims, require_testable
from ablations.workflows.computed_studies import compute_sheet
from ablations.workflows.tables import tabulate
from lightning_modules.data.readers.records import counted
from lightning_modules.errors import InputError


@dataclass(frozen=True)
class Request:
    """The flags of `ablate run` that say neither what the study is nor where it runs."""

    retrain: bool = False
    retrain_shared: bool = False
    budget: str | None = None
    metrics: Sequence[str] = ()
    require_claims: bool = False

    @property
    def discards(self) -> bool:
        return self.retrain or self.retrain_shared

    @property
    def how_to_resume(self) -> str:
        return f"The same command{' without --retrain' if self.discards else ''} resumes."


class Finished(NamedTuple):
    sheet: Sheet
    some_failed: bool = False


def run_study(
    name: Given,
    overrides: Overrides,
    store: Store,
    resources: Resources,
    servers: Servers,
    request: Request,
    show: Callable[[Sheet], None] = lambda _: None,
) -> Finished:
    """`show` gets the table as soon as it exists, before the trackers have caught up."""
    budget, study = Budget(request.budget), _load(name, overrides, resources, request)
    if sheet := compute_sheet(study, store):  # it trains nothing
        show(sheet)
        return Finished(sheet)
    store.create()
    with Progress() as progress:
        planners = _plan(study, store, request, progress)
        studies = [(planner.study, planner.first) for planner in planners]
        sharing = suitable_sharing(resources.sharing, studies, request.metrics)
        coordinator = Coordinator(store, replace(resources, sharing=sharing), progress, budget)
        trackers = Trackers(store, servers, lambda text: progress.say(f"Warning: {text}"), tabulate)
        with closing(coordinator):
            if request.discards:
                coordinator.start()  # an engine that cannot start must not cost the old results
                _discard(store, [x.plan() for x in planners], request.retrain_shared, progress.say)
            for included in planners[:-1]:
                with _completed(included, store, coordinator, trackers, progress):
                    pass
            with _completed(planners[-1], store, coordinator, trackers, progress) as table:
                coordinator.close()  # an engine may hold standard output
                _announce_a_stop(coordinator, request, progress)
                sheet = sheet_of(replace(table, picked=request.metrics))
                with progress.paused():
                    show(sheet)
    return Finished(sheet, some_failed=bool(coordinator.failures.causes))


def _load(name: Given, overrides: Overrides, resources: Resources, request: Request) -> Study:
    """With every check that needs no store, so that a faulty file creates none."""
    study = load_study(name, overrides)
    if request.require_claims and not study.file.claims:
        raise InputError(f"--require-claims: {study.document.name} has no 'claims:' to require.")
    if resources.devices > 1 and not isinstance(study.task, SpreadsOverDevices):
        raise InputError(f"--devices would multiply your {study.task.name}'s batch size.")
    expand_rows(study)
    return study


def _plan(study: Study, store: Store, request: Request, progress: Progress) -> list[Planner]:
    """For each included study and then its own, with every check that can precede training."""
    own = Planner(study, store, store.cache)
    for metric in request.metrics:
        require_metric("--metric", metric, own.first.metrics)
    planners = [*own.included.values(), own]
    for planner in planners:
        for note in prepare_data(planner.study, planner.rows, planner.first, store.cache):
            progress.say_once(note)
        plan = planner.plan(may_ask=True)
        require_testable(planner.study, plan)
        require_sound_plugins(planner.study, planner.rows, plan, store, progress.say_once)
        if not request.discards:
            settings = [pair for row in planner.rows for pair in row.settings.items()]
            chosen = {key for key, setting in settings if not setting.preset}
            require_weights_for_new_defaults(store, plan, chosen)
    return planners


@contextmanager
def _completed(
    planner: Planner, store: Store, coordinator: Coordinator, trackers: Trackers, progress: Progress
) -> Iterator[Table]:
    """Executes what one study lacks and analyses it. The trackers follow, and end afterwards."""
    plan = _repaired(planner, store, progress)
    _announce(store, plan, coordinator.missing(plan), progress)

    def replan() -> Plan:
        """Tuning and sequential testing choose further runs by those that have finished."""
        nonlocal plan
        before, plan = plan, _remembered(planner, store)
        _announce_more_seeds(before, plan, progress)
        discard_unusable_parents(store, plan)
        trackers.plan = plan
        return plan

    table = None
    with ExitStack() as ending:
        try:
            with trackers.live(plan):
                coordinator.complete(plan, replan)
                if computed := compute_claims(store, plan):
                    plan = store.remember(plan.model_copy(update={"computed": computed}))
                failures = coordinator.failures.causes
                table = tabulate(store, with_staleness(store, plan), failures=failures)
                yield table
                ending.enter_context(progress.waiting(trackers.state))
        finally:
            trackers.finish(plan, table)


def _remembered(planner: Planner, store: Store) -> Plan:
    plan = store.remember(planner.plan(may_ask=True))
    keep_sources(store, plan.setups())
    return plan


def _repaired(planner: Planner, store: Store, progress: Progress) -> Plan:
    """The plan, once the runs that must be made again count as missing."""
    while True:  # each interim analysis reads runs, so they are repaired before it is believed
        planner.rounds.forget()
        plan = _remembered(planner, store)
        repairs = discard_defects(store, plan)
        for repair in repairs:
            progress.say(f"Warning: {repair}")
        if not (repairs and plan.looks):
            break
    if lost := discard_unusable_parents(store, plan, thorough=True):
        names = some_names(lost, "runs")
        progress.say(f"To be trained again, since the store lacks its files: {names}.")
    if changed := planner.repeats.changed:
        progress.say(
            f"The data has changed in {', '.join(sorted(changed)[:3])}. The runs that read it are "
            "repeated, and the older ones stay in the store."
        )
    return plan


def _discard(store: Store, plans: Sequence[Plan], shared: bool, say: Callable[[str], None]) -> None:
    runs = {run.training_id: run for plan in plans for run in plan.all_runs()}
    # Sequential testing may reach any of the seeds.
    later = (identify(row.setup, n) for x in plans if x.looks for row in x.rows for n in x.seeds)
    runs |= {run.training_id: run for run in with_parents(list(later))}
    for other in () if shared else other_plans(store, plans):
        if kept := sum(bool(runs.pop(run.training_id, None)) for run in other.all_runs()):
            say(
                f"Keeping {counted(kept, 'training')} that {other.title} uses too. "
                "--retrain-shared would discard those as well."
            )
    discard_trainings(store, runs.values())


def _announce(store: Store, plan: Plan, missing: Sequence[Entry], progress: Progress) -> None:
    runs = {entry.run.id for entry in entries(plan)}
    own = [entry for entry in missing if not entry.setup.is_parent]
    trained = sum(store.folder(entry.run).training.can_be_scored() for entry in own)
    counts, parents = {"train": len(own) - trained, "score": trained}, len(missing) - len(own)
    what = ", ".join(f"{n} to {verb}" for verb, n in counts.items() if n) or "all are trained"
    what += f", after {counted(parents, 'parent')}" if parents else ""
    so_far = " so far" if plan.ahead or not all(row.runs for row in plan.rows) else ""
    size = f"{counted(len(plan.rows), 'variant')}, {counted(len(runs), 'run')}"
    progress.say(f"{plan.title}: {size}{so_far}, {what}.")
    for warning in plan.warnings if missing else ():
        progress.say(f"Warning: {warning}")


def _announce_more_seeds(before: Plan, plan: Plan, progress: Progress) -> None:
    pairs = zip(before.rows, plan.rows, strict=True)
    grown = [row for earlier, row in pairs if 0 < len(earlier.runs) < len(row.runs)]
    if grown:
        names = some_names([row.name for row in grown])
        progress.say(f"Next: {max(len(row.runs) for row in grown)} seeds for {names}.")


def _announce_a_stop(coordinator: Coordinator, request: Request, progress: Progress) -> None:
    if coordinator.stopped:
        why = coordinator.failures.reason_to_stop() or f"the budget of {request.budget} is used up"
        progress.say(f"Stopped: {why}. {request.how_to_resume}")
