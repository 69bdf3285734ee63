"""Runs on different data are never compared.

An id cannot cover what a run turns out to read, so the run records that. If its data has changed
since, it is repeated under another id, and stays in the store in case the data changes back.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ablations.planning.ids import identify
from ablations.records.digest import digest
from ablations.records.plan import Plan, Setup
from ablations.store.contents import Contents
from ablations.store.folders import RunRecord, Trained, TrainingFolder
from ablations.store.store import Store
from ablations.tasks.abilities import RunsBesideTheStudy
from ablations.tasks.registry import task_of

_ABSENT = "absent"


class Repeats:
    """It decides each run once, so that data that changes meanwhile cannot keep a command going."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._hash_of = cache(lambda folder, name: Contents(store.root, folder).hash_of(name))
        self._decided: dict[str, str] = {}
        self._absence_counts = False
        self.changed: set[str] = set()
        """The files for which runs are about to be repeated."""

    def applied_to(self, plan: Plan) -> Plan:
        """Data that is gone, as on a co-author's machine, matters only with more to train."""
        applied = self._applied_to(plan)
        if all(self._trained(run.training_id) for run in applied.needed_runs()):
            return applied
        self._decided, self._absence_counts = {}, True
        return self._applied_to(plan)

    def _applied_to(self, plan: Plan) -> Plan:
        rows = []
        for row in plan.rows:
            setup = self.resolved(row.setup, plan.seeds) if row.runs else row.setup
            runs = [identify(setup, run.seed) for run in row.runs]
            rows.append(row.model_copy(update={"setup": setup, "runs": runs}))
        return plan.model_copy(update={"rows": rows})

    def resolved(
        self, setup: Setup, seeds: Sequence[int], pruning: dict[str, Any] | None = None
    ) -> Setup:
        if setup.parent:  # first, since its id is a part of theirs
            of_parents = list(map(setup.seed_of_parent, seeds))
            setup = setup.model_copy(update={"parent": self.resolved(setup.parent, of_parents)})
        usual = [identify(setup, seed, pruning).training_id for seed in seeds]
        for name in usual:
            if name not in self._decided:
                self._decided[name] = self._matching(setup, name)
        repeats = {name: self._decided[name] for name in usual if self._decided[name] != name}
        return setup.model_copy(update={"repeats": repeats})

    def changes(self, setup: Setup, trained: Trained | None) -> dict[str, str]:
        """A changed file in each input that the run read, with that input's hash now."""
        if not (trained and trained.inputs):
            return {}
        task, changes = task_of(setup), {}
        folder = task.input_folder(setup) if isinstance(task, RunsBesideTheStudy) else Path.cwd()
        for name, then in trained.inputs.items():
            now = self._hash_of(folder, name) or (_ABSENT if self._absence_counts else then)
            if file := Contents(self._store.root, folder).difference(name, then, now):
                changes[file] = now
        return changes

    def _matching(self, setup: Setup, usual: str) -> str:
        for name in (usual, *self._known.get(usual, ())):
            if (trained := self._trained(name)) and not self.changes(setup, trained):
                return name
        name, files = usual, set[str]()
        while changes := self.changes(setup, self._trained(name)):
            name, files = digest([name, changes]), files | set(changes)
        self.changed |= set() if self._trained(name) else files
        return name

    def _trained(self, training_id: str) -> Trained | None:
        return TrainingFolder(self._store.root / "runs" / training_id).trained()

    @cached_property
    def _known(self) -> dict[str, list[str]]:
        """An imported study may have only the repeat of a run."""
        known = defaultdict(list)
        for setup in (setup for plan in self._store.plans() for setup in plan.setups()):
            for usual, repeat in setup.repeats.items():
                known[usual].append(repeat)
        return known


def on_older_data(
    store: Store, plan: Plan, records: Mapping[str, RunRecord | None]
) -> dict[str, str]:
    """By run id, a file that changed between that run and a later one of the same table."""
    read = [(run, x.inputs) for _, run in plan.table_runs() if (x := records[run.id]) and x.inputs]
    latest: dict[str, str] = {}
    for _, inputs in sorted(read, key=lambda pair: store.folder(pair[0]).finished_at()):
        latest |= inputs
    difference = cache(Contents(store.root, Path()).difference)
    return {
        run.id: file
        for run, inputs in read
        for name, hashed in inputs.items()
        if (file := difference(name, hashed, latest[name]))
    }
