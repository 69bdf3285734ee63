"""`run`: validate everything, train what is missing, and return the table."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ablations.analysis.table import Table, build_table
from ablations.commands.checking import require_sound_plugins
from ablations.execution.coordinator import Coordinator
from ablations.execution.engines import Resources
from ablations.execution.environment import model_code
from ablations.execution.progress import Progress
from ablations.plan import Plan
from ablations.store.entries import entries
from ablations.store.reading import read_results
from ablations.store.removal import discard_trainings
from ablations.store.store import Store
from ablations.store.trackers import Servers, Trackers
from ablations.study.loading import Overrides, Study, load_study
from ablations.study.planning import plan_study, prepare_data
from ablations.study.rows import expand_rows
from ablations.study.tuning import with_searches


class Finished(NamedTuple):
    table: Table
    some_failed: bool


class Launch:
    """A study that has passed every check."""

    def __init__(self, study: Study, store: Store, say: Callable[[str], None]) -> None:
        self._study, self._store, self._rows = study, store, expand_rows(study)
        store.create()
        self._untuned = plan_study(study, self._rows, store.cache)
        for note in prepare_data(study, self._rows, self._untuned, store.cache):
            say(note)
        require_sound_plugins(study, self._rows, self._plan(), store, say)

    def _plan(self) -> Plan:
        store = self._store
        return with_searches(self._study, self._rows, self._untuned, store, store.cache, True)

    def discard_results(self) -> None:
        discard_trainings(self._store, self._plan().all_runs())

    def run(self, resources: Resources, servers: Servers, progress: Progress) -> Finished:
        store = self._store
        plan = store.remember(self._plan())
        coordinator = Coordinator(store, resources, progress)
        trackers = Trackers(store, servers, lambda text: progress.say(f"Warning: {text}"))
        missing = coordinator.missing(plan)
        _announce(store, plan, len(missing), progress)
        table = None
        try:
            with trackers.live(plan):
                try:
                    while missing:
                        coordinator.train(missing)
                        if plan.tune:
                            trackers.plan = plan = store.remember(self._plan())
                        missing = coordinator.missing(plan)
                finally:
                    coordinator.close()
            table = build_table(read_results(store, plan, failures=coordinator.failures))
        finally:
            trackers.sync(plan, table)
        return Finished(table, bool(coordinator.failures))


def run_study(
    name: str | Path,
    overrides: Overrides,
    store: Store,
    resources: Resources,
    servers: Servers,
    retrain: bool,
) -> Finished:
    with Progress() as progress:
        launch = Launch(load_study(name, overrides), store, progress.say)
        if retrain:
            launch.discard_results()
        return launch.run(resources, servers, progress)


def _announce(store: Store, plan: Plan, missing: int, progress: Progress) -> None:
    runs = {entry.run.id: entry.run for entry in entries(plan)}
    what = "all are trained" if not missing else f"{missing} to train"
    so_far = " so far" if not all(row.runs for row in plan.rows) else ""
    progress.say(f"{plan.title}: {len(plan.rows)} rows, {len(runs)} runs{so_far}, {what}.")
    for warning in plan.warnings if missing else ():
        progress.say(f"Warning: {warning}")
    records = [store.folder(run).record() for run in runs.values()]
    codes = [record.environment.get("model code") for record in records if record]
    if other := sum(code not in (None, model_code()) for code in codes):
        progress.say(
            f"Warning: {other} of the runs that are reused were made by other model code. "
            "To train the study anew, add --retrain."
        )
