"""`run`: validate everything, train what is missing, and return the table."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ablations.analysis.table import Table
from ablations.commands.checking import require_sound_plugins
from ablations.commands.claiming import compute_claims, require_testable
from ablations.commands.computing import compute_sheet
from ablations.commands.tabling import tabulate
from ablations.execution.coordinator import Coordinator
from ablations.execution.engines import Resources
from ablations.execution.environment import model_code
from ablations.execution.progress import Progress
from ablations.plan import Plan
from ablations.report.sheets import Sheet
from ablations.store.entries import entries
from ablations.store.removal import discard_trainings
from ablations.store.store import Store
from ablations.store.trackers import Servers, Trackers
from ablations.study.loading import Overrides, Study, load_included, load_study
from ablations.study.planning import plan_study, prepare_data
from ablations.study.rows import expand_rows
from ablations.study.tuning import with_searches
from lightning_modules.data.readers.records import counted
from lightning_modules.errors import InputError


class Finished(NamedTuple):
    outcome: Table | Sheet
    some_failed: bool = False
    was_logged: bool = False


class Launch:
    """A study that has passed every check, with those that it includes."""

    def __init__(self, study: Study, store: Store, say: Callable[[str], None]) -> None:
        self._study, self._store, self._rows = study, store, expand_rows(study)
        included = load_included(study)
        store.create()
        self._untuned = plan_study(study, self._rows, store.cache)
        for note in prepare_data(study, self._rows, self._untuned, store.cache):
            say(note)
        self.included = {name: Launch(other, store, say) for name, other in included.items()}
        plan = self.plan()
        require_testable(study, plan)
        require_sound_plugins(study, self._rows, plan, store, say)

    def plan(self) -> Plan:
        """As far as its searches have come."""
        store = self._store
        plan = with_searches(self._study, self._rows, self._untuned, store, store.cache, True)
        included = {name: launch.plan() for name, launch in self.included.items()}
        return plan.model_copy(update={"included": included})

    def run(self, coordinator: Coordinator, trackers: Trackers, progress: Progress) -> Table:
        store = self._store
        plan = store.remember(self.plan())
        missing = coordinator.missing(plan)
        _announce(store, plan, len(missing), progress)
        table = None
        try:
            with trackers.live(plan):
                while missing:
                    coordinator.train(missing)
                    if plan.tune:
                        trackers.plan = plan = store.remember(self.plan())
                    missing = coordinator.missing(plan)
            if computed := compute_claims(store, plan):
                plan = store.remember(plan.model_copy(update={"computed": computed}))
            table = tabulate(store, plan, failures=coordinator.failures)
        finally:
            trackers.sync(plan, table)
        return table


def run_study(
    name: str | Path,
    overrides: Overrides,
    store: Store,
    resources: Resources,
    servers: Servers,
    retrain: bool,
) -> Finished:
    study = load_study(name, overrides)
    if study.file.computed:
        return Finished(compute_sheet(study, store))
    if study.file.module and resources.devices > 1:
        raise InputError("--devices would multiply your module's batch size, and so its results.")
    with Progress() as progress:
        launch = Launch(study, store, progress.say_once)
        launches = [*launch.included.values(), launch]
        trackers = Trackers(store, servers, lambda text: progress.say(f"Warning: {text}"))
        with closing(Coordinator(store, resources, progress)) as coordinator:
            if retrain:
                coordinator.start()  # an engine that cannot start must not cost the old results
                discard_trainings(store, [run for x in launches for run in x.plan().all_runs()])
            tables = [x.run(coordinator, trackers, progress) for x in launches]
    return Finished(tables[-1], bool(coordinator.failures), was_logged=True)


def _announce(store: Store, plan: Plan, missing: int, progress: Progress) -> None:
    runs = {entry.run.id: entry.run for entry in entries(plan)}
    what = "all are trained" if not missing else f"{missing} to train"
    so_far = " so far" if not all(row.runs for row in plan.rows) else ""
    size = f"{counted(len(plan.rows), 'row')}, {counted(len(runs), 'run')}"
    progress.say(f"{plan.title}: {size}{so_far}, {what}.")
    for warning in plan.warnings if missing else ():
        progress.say(f"Warning: {warning}")
    records = [store.folder(run).record() for run in runs.values()]
    codes = [record.environment.get("model code") for record in records if record]
    if other := sum(code not in (None, model_code()) for code in codes):
        progress.say(
            f"Warning: {other} of the runs that are reused were made by other model code. "
            "To train the study anew, add --retrain."
        )
