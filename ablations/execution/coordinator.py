"""Gets a plan's missing runs trained. It loads no torch, and reads progress from the folders."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ablations.execution.engines import Resources, start_engine
from ablations.execution.jobs import Engine, Job, Outcome
from ablations.execution.progress import Progress, Underway, duration, seconds_left
from ablations.planning.entries import Entry, entries
from ablations.records.plan import Plan
from ablations.store.folders import RunRecord
from ablations.store.store import Store

_TICK = 0.5


class Coordinator:
    def __init__(self, store: Store, resources: Resources, progress: Progress) -> None:
        self.failures: dict[str, str] = {}
        """Causes, by run id. A failed run is tried again by the next command, not by this one."""
        self._store, self._resources, self._progress = store, resources, progress
        self._engine: Engine | None = None
        self._took: defaultdict[str, list[float]] = defaultdict(list)
        self._open: dict[str, Entry] = {}
        self._finished = 0
        self._shown = 0.0

    def missing(self, plan: Plan) -> list[Entry]:
        """Each run once, though twin rows share it."""
        missing: dict[str, Entry] = {}
        self._took.clear()
        for entry in entries(plan):
            if record := self._store.folder(entry.run).record():
                self._note_time(entry, record)
            elif entry.run.id not in self.failures:
                missing.setdefault(entry.run.id, entry)
        return list(missing.values())

    def start(self) -> Engine:
        if self._engine is None:
            self._engine = start_engine(self._resources, self._store, self._progress.say)
        return self._engine

    def train(self, missing: Sequence[Entry]) -> None:
        try:
            self._see_through(self.start(), missing)
        except BaseException:
            self.close()  # now, so that the trackers find no run still going
            raise

    def _see_through(self, engine: Engine, missing: Sequence[Entry]) -> None:
        self._open = {entry.run.id: entry for entry in missing}
        for entry in missing:
            self._store.folder(entry.run).forget_failure()
        engine.submit(self._jobs(missing))
        elsewhere: list[Job] = []
        while self._open:
            for job, outcome in engine.collect(_TICK):
                if outcome.status == "busy":
                    elsewhere.append(job)
                else:
                    self._settle(job, outcome, engine.slots)
            if time.monotonic() - self._shown > _TICK:
                self._shown = time.monotonic()
                # Its other command may have finished it or died; a worker will see which.
                freed = [job for job in elsewhere if not self._is_claimed(job)]
                elsewhere = [job for job in elsewhere if job not in freed]
                if freed:
                    engine.submit(freed)
                underway = self._underway()
                left = seconds_left(underway, self._took, engine.slots)
                finished = self._finished + len(self._open) - len(underway)
                self._progress.show(finished, underway, left)

    def close(self) -> None:
        engine, self._engine = self._engine, None
        if engine:
            engine.close()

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
            )
            for runs in by_training.values()
        ]

    def _is_claimed(self, job: Job) -> bool:
        return self._store.folder(job.runs[0][1]).training.is_claimed()

    def _note_time(self, entry: Entry, record: RunRecord) -> None:
        if record.status == "finished":
            self._took[entry.row.name].append(record.seconds)

    def _underway(self, look: bool = True) -> list[Underway]:
        begun = {path.name for path in self._store.root.glob("runs/*")} if look else set()
        underway = []
        for entry in self._open.values():
            folder = self._store.folder(entry.run) if entry.run.training_id in begun else None
            if folder and folder.record():  # perhaps by another command, long before its turn
                continue
            last = (folder.training.history() if folder else [])[-1:]
            clock = (last[0]["done"], last[0]["elapsed"]) if last else ()
            underway.append(Underway(entry.name, entry.row.name, *clock))
        return underway

    def _settle(self, job: Job, outcome: Outcome, slots: int) -> None:
        for note in outcome.notes:
            self._progress.say(f"Warning: {note}")
        for _, run in job.runs:
            entry, folder = self._open.pop(run.id), self._store.folder(run)
            self._finished += 1
            if record := folder.record():
                self._note_time(entry, record)
                what = _summary(record)
            else:
                cause = self.failures[run.id] = outcome.cause or "the job ended without a result"
                what = f"failed: {cause}. Its log is {folder.training.log}"
                with contextlib.suppress(OSError):  # the cause may be that nothing can be written
                    folder.fail(cause)
                    with folder.training.log.open("a") as log:
                        print(f"Failed: {cause}", file=log)
            left = seconds_left(self._underway(look=len(self._open) < 100), self._took, slots)
            outlook = "" if left is None else f"; {duration(left)} left"
            count = f"[{self._finished}/{self._finished + len(self._open)}]"
            self._progress.say(f"{count} {entry.name}: {what}{outlook}")


def _summary(record: RunRecord) -> str:
    if record.status != "finished":
        return f"{record.status}, {record.cause}"
    scores = list(record.splits["valid"].metrics.items())[:2]
    return ", ".join([*(f"{name} {value:.4g}" for name, value in scores), duration(record.seconds)])
