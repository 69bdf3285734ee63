"""Gets a plan's missing runs trained. It loads no torch, and reads progress from the folders."""

import contextlib
import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ablations.execution.budget import Budget
from ablations.execution.engines import Resources, start_engine
from ablations.execution.failures import Failures
from ablations.execution.forecast import Forecast, Underway
from ablations.execution.jobs import Engine, Job, Outcome
from ablations.execution.progress import Progress
from ablations.planning.entries import Entry, entries, entries_ahead
from ablations.planning.parents import after_their_parents, awaited_parent
from ablations.records.plan import Plan
from ablations.records.results import VALIDATION
from ablations.report.numbers import duration
from ablations.store.folders import RunRecord
from ablations.store.store import Store
from ablations.tasks.abilities import Resumes
from ablations.tasks.registry import loaded_task_of

_TICK = 0.5


class Coordinator:
    def __init__(
        self, store: Store, resources: Resources, progress: Progress, budget: Budget
    ) -> None:
        self.failures = Failures()
        self.stopped = False
        """By the budget, or by failures."""
        self._store, self._resources, self._progress = store, resources, progress
        self._budget = budget
        self._engine: Engine | None = None
        self._forecast = Forecast()
        self._open: dict[str, Entry] = {}
        self._spare: set[str] = set()
        """Open runs that only fill a worker, and that the plan does not need yet."""
        self._waiting = 0
        """How many runs wait for their parents."""
        self._head_starts: dict[str, float] = {}
        self._ended: set[str] = set()
        self._last_runs: set[str] | None = None
        self._in_rounds = False
        self._finished = 0
        self._shown = 0.0

    def missing(self, plan: Plan) -> list[Entry]:
        """Each run once, though twin variants share it, behind the parents that they need."""
        missing: dict[str, Entry] = {}
        for entry in entries(plan):
            if entry.run.id in self._ended or entry.run.id in self.failures.causes:
                continue
            if (record := self._store.folder(entry.run).record()) is None:
                missing.setdefault(entry.run.id, entry)
            elif record.status == "finished":
                self._ended.add(entry.run.id)
                self.failures.has_success = True
                self._forecast.recall(entry, record.seconds)
        runs = after_their_parents(self._store, missing.values())
        return [entry for entry in runs if entry.run.id not in self.failures.causes]

    def start(self) -> Engine:
        if self._engine is None:
            self._engine = start_engine(self._resources, self._store, self._progress.say)
        return self._engine

    def complete(self, plan: Plan, replan: Callable[[], Plan]) -> None:
        """Until the plan stops growing. It is made again whenever a worker would go idle."""
        self._forecast, self._ended = Forecast(), set()
        try:
            if not self.stopped:
                self._see_through(plan, replan)
        finally:
            if self._open:  # now, so that the trackers find no run still going
                self.close()

    def close(self) -> None:
        engine, self._engine = self._engine, None
        self._open, self._spare = {}, set()
        if engine:
            engine.close()

    def _see_through(self, plan: Plan, replan: Callable[[], Plan]) -> None:
        self._submit(plan)
        elsewhere: list[Job] = []
        while len(self._open) > len(self._spare):
            engine, before = self.start(), self._finished
            for job, outcome in engine.collect(_TICK):
                if outcome.status == "busy":
                    elsewhere.append(job)
                else:
                    self._settle(job, outcome, engine.slots)
            needed = len(self._open) - len(self._spare)
            seats = engine.slots * self._resources.sharing.runs_per_worker
            if self._finished > before and needed < seats + len(elsewhere):
                self._submit(replan())
            should_stop = self._budget.is_spent or self.failures.are_hopeless()
            if self.failures.unsafe or (should_stop and self._may_stop()):
                self.stopped = len(self._open) + self._waiting > len(self._spare)
                return
            if time.monotonic() - self._shown > _TICK:
                self._shown = time.monotonic()
                # Its other command may have finished it or died; a worker will see which.
                freed = [job for job in elsewhere if not self._is_claimed(job)]
                elsewhere = [job for job in elsewhere if job not in freed]
                if freed:
                    engine.submit(freed)
                underway = self._underway()
                left = self._forecast.seconds_left(underway, engine.slots)
                finished = self._finished + len(self._open) - len(self._spare) - len(underway)
                self._progress.show(finished, underway, left, self._in_rounds)

    def _submit(self, plan: Plan) -> None:
        missing = self._ready(self.missing(plan))
        self._spare -= {entry.run.id for entry in missing}
        self._in_rounds = bool(plan.ahead)
        if not missing:
            return
        engine, new = self.start(), [x for x in missing if x.run.id not in self._open]
        # The longest first. Those of a like length keep their order, which is seed by seed.
        unit = self._forecast.cost(missing[0])
        new.sort(key=lambda entry: -round(math.log2(self._forecast.cost(entry) / unit)))
        self._open |= {entry.run.id: entry for entry in new}
        # A batch queue keeps no worker idle for us, and a spare run would cost its allocation.
        for entry in entries_ahead(plan) if self._resources.engine != "slurm" else ():
            if len(self._open) >= engine.slots:
                break
            entry = awaited_parent(self._store, entry) or entry
            is_taken = entry.run.id in self._open or entry.run.id in self.failures.causes
            if not is_taken and self._store.folder(entry.run).record() is None:
                self._open[entry.run.id] = entry
                self._spare.add(entry.run.id)
                new.append(entry)
        for entry in new:
            self._forecast.cost(entry)
            self._store.folder(entry.run).forget_failure()
            self._head_starts[entry.run.id] = self._clock(entry)[0]
        if new:
            engine.submit(self._jobs(new))

    def _ready(self, missing: Sequence[Entry]) -> list[Entry]:
        """Those that wait for no parent. A run fails with its parent."""
        ready, self._waiting = [], 0
        for entry in missing:
            if (parent := awaited_parent(self._store, entry)) is None:
                ready.append(entry)
            elif cause := self.failures.causes.get(parent.run.id):
                self.failures.causes[entry.run.id] = f"its parent failed: {cause}"
                with contextlib.suppress(OSError):
                    self._store.folder(entry.run).fail(self.failures.causes[entry.run.id])
            else:
                self._waiting += 1
        return ready

    def _may_stop(self) -> bool:
        """Not before the command has gained something, nor while a run would lose its work."""
        setups = [entry.setup for entry in self._open.values()]
        if not setups or isinstance(loaded_task_of(setups[0]), Resumes):
            return self._finished > 0 or any(
                self._clock(entry)[0] > self._head_starts[name]
                for name, entry in self._open.items()
            )
        if self._last_runs is None:
            self._last_runs = {
                name
                for name, entry in self._open.items()
                if name not in self._spare and self._store.folder(entry.run).training.is_claimed()
            }
        return self._finished > 0 and self._last_runs.isdisjoint(self._open)

    def _jobs(self, missing: Sequence[Entry]) -> list[Job]:
        by_training = defaultdict(list)
        for entry in missing:
            by_training[entry.run.training_id].append((entry.setup, entry.run))
        return [
            Job(
                store=str(self._store.root),
                directory=str(Path.cwd()),
                runs=runs,
                threads=self._resources.threads,
                devices=self._resources.devices,
                sharing=self._resources.sharing,
            )
            for runs in by_training.values()
        ]

    def _is_claimed(self, job: Job) -> bool:
        return self._store.folder(job.runs[0][1]).training.is_claimed()

    def _clock(self, entry: Entry) -> tuple[float, float]:
        """The share that is done, and the seconds that it took."""
        last = self._store.folder(entry.run).training.history()[-1:]
        return (last[0]["done"], last[0]["elapsed"]) if last else (0.0, 0.0)

    def _underway(self, look: bool = True) -> list[Underway]:
        begun = {path.name for path in self._store.root.glob("runs/*")} if look else set()
        underway = []
        for name, entry in self._open.items():
            has_begun = entry.run.training_id in begun
            # Another command may have finished it, long before its turn.
            if name not in self._spare and not (
                has_begun and self._store.folder(entry.run).record()
            ):
                clock = self._clock(entry) if has_begun else (0.0, 0.0)
                underway.append(Underway(entry.name, entry.row.name, *clock, entry.run.training_id))
        return underway

    def _settle(self, job: Job, outcome: Outcome, slots: int) -> None:
        for note in outcome.notes:
            self._progress.say_once(f"Warning: {note}")
        for _, run in job.runs:
            entry, folder = self._open.pop(run.id), self._store.folder(run)
            self._spare.discard(run.id)
            self._finished += 1
            if record := folder.record():
                self._ended.add(run.id)
                self.failures.has_success |= not entry.setup.is_parent
                if record.status == "finished":
                    # A worker's first job pays for imports, and a resumed run's is only a part.
                    whole = outcome.seconds / len(job.runs) if self._finished > slots else 0
                    self._forecast.measure(entry, max(record.seconds, whole))
                what = _summary(record)
            else:
                cause = outcome.cause or "the job ended without a result"
                first = self.failures.add(entry, cause, outcome.stops_the_study)
                what = f"failed: {cause}. Its log is {folder.training.log}"
                what = what if first is entry else f"failed as '{first.name}' did"
                with contextlib.suppress(OSError):  # the cause may be that nothing can be written
                    folder.fail(cause)
                    with folder.training.log.open("a") as log:
                        print(f"Failed: {cause}", file=log)
            left = self._forecast.seconds_left(self._underway(look=len(self._open) < 100), slots)
            outlook = "" if left is None or self._waiting else f"; {duration(left)} left"
            outlook += " before the next interim analysis" if self._in_rounds and outlook else ""
            total = self._finished + len(self._open) - len(self._spare) + self._waiting
            say = self._progress.say_in_passing if record else self._progress.say
            say(f"[{self._finished}/{total}] {entry.name}: {what}{outlook}")


def _summary(record: RunRecord) -> str:
    if record.status != "finished":
        return f"{record.status}, {record.cause}"
    of_sets = [(f"{own}/{x}", y) for own, z in record.splits.items() for x, y in z.metrics.items()]
    validated = record.splits[VALIDATION].metrics if record.splits else {}
    scores = (list(validated.items()) or of_sets)[:2]
    return ", ".join([*(f"{name} {value:.4g}" for name, value in scores), duration(record.seconds)])
