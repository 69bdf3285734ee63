"""Workers that take jobs from one queue."""

import contextlib
import select
from collections import deque
from collections.abc import Callable, Sequence

from ablations.execution.jobs import Job, Outcome
from ablations.execution.process import WorkerProcess


class Pool:
    def __init__(self, slots: int, start_worker: Callable[[int], WorkerProcess]) -> None:
        self.slots, self._start_worker = slots, start_worker
        self._waiting: deque[Job] = deque()
        self._workers: dict[int, WorkerProcess] = {}

    def submit(self, jobs: Sequence[Job]) -> None:
        self._waiting.extend(jobs)
        self._dispatch()

    def collect(self, timeout: float) -> list[tuple[Job, Outcome]]:
        busy = {slot: worker for slot, worker in self._workers.items() if worker.jobs}
        select.select(list(busy.values()), [], [], timeout)
        ended = []
        for slot, worker in busy.items():
            outcomes = worker.poll()
            if not worker.jobs and any(x.status == "failed" for _, x in outcomes):
                worker.close(patience=0)  # its memory or its GPU may be in any state
            ended += self._final(slot, outcomes)
        self._dispatch()
        return ended

    def finish(self, jobs: Sequence[Job]) -> list[Outcome]:
        """Runs them all. No two may have one training."""
        self.submit(jobs)
        outcomes: dict[str, Outcome] = {}
        while len(outcomes) < len(jobs):
            outcomes |= {job.training_id: outcome for job, outcome in self.collect(1)}
        return [outcomes[job.training_id] for job in jobs]

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for worker in self._workers.values():
                worker.ask_to_stop()
                stack.callback(worker.close)

    def _final(self, slot: int, outcomes: list[tuple[Job, Outcome]]) -> list[tuple[Job, Outcome]]:
        """Those of a worker's outcomes that stand."""
        return outcomes

    def _held(self, slot: int) -> list[Job]:
        return list(self._workers[slot].jobs.values()) if slot in self._workers else []

    def _slot_for(self, job: Job) -> int | None:
        return next((slot for slot in range(self.slots) if not self._held(slot)), None)

    def _dispatch(self) -> None:
        while self._waiting and (slot := self._slot_for(self._waiting[0])) is not None:
            worker = self._workers.get(slot)
            if worker is None or not (worker.jobs or worker.is_alive):
                worker = self._workers[slot] = self._start_worker(slot)
            worker.start(self._waiting.popleft())
