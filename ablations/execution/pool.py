"""Workers that take jobs from one queue, each as many at once as the jobs allow.

A failure in company may be a companion's doing, so only one that a job has alone counts. Until
then the job goes on from its checkpoint, in ever less company.
"""

import contextlib
import select
from collections import deque
from collections.abc import Callable, Sequence

from ablations.execution.jobs import OUT_OF_MEMORY, Job, Outcome
from ablations.execution.process import WorkerProcess


class Pool:
    def __init__(
        self, slots: int, start_worker: Callable[[int], WorkerProcess], cards: int = 1
    ) -> None:
        """The slots take the `cards` in turn, and share their memory."""
        self.slots, self._start_worker, self._cards = slots, start_worker, cards
        self._waiting: deque[Job] = deque()
        self._workers: dict[int, WorkerProcess] = {}
        self._room: dict[int, int] = {}
        """For a slot whose memory has run out, the runs that it may hold."""
        self._crowded_out: set[str] = set()
        self._last_tries: set[str] = set()
        """Jobs that get a whole card."""
        self._notes: list[str] = []

    def submit(self, jobs: Sequence[Job]) -> None:
        self._waiting.extend(jobs)
        self._dispatch()

    def collect(self, timeout: float) -> list[tuple[Job, Outcome]]:
        busy = {slot: worker for slot, worker in self._workers.items() if worker.jobs}
        select.select(list(busy.values()), [], [], timeout)
        ended = []
        for slot, worker in busy.items():
            company, outcomes = len(worker.jobs), worker.poll()
            for job, outcome in outcomes:
                if outcome.status == "failed" and job.together > 1:
                    self._try_again(job, outcome, slot, company)
                else:
                    notes, self._notes = [*self._notes, *outcome.notes], []
                    ended.append((job, outcome.model_copy(update={"notes": notes})))
            if not worker.jobs and any(x.status == "failed" for _, x in outcomes):
                worker.close(patience=0)  # its memory or its GPU may be in any state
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

    def _try_again(self, job: Job, outcome: Outcome, slot: int, company: int) -> None:
        together = company // 2
        # A run that is crowded out twice is large itself, which says nothing of the others.
        if outcome.cause.startswith(OUT_OF_MEMORY) and job.training_id not in self._crowded_out:
            self._crowded_out.add(job.training_id)
            if not self._room:
                self._notes.append("Memory ran out, so fewer runs share a worker from now on.")
            together = company - 1
            self._room[slot] = max(1, min(together, self._room.get(slot, together)))
        if together <= 1:
            self._last_tries.add(job.training_id)
        self._waiting.append(job.model_copy(update={"together": max(1, together)}))

    def _held(self, slot: int) -> list[Job]:
        return list(self._workers[slot].jobs.values()) if slot in self._workers else []

    def _on_card(self, slot: int) -> list[WorkerProcess]:
        return [x for other, x in self._workers.items() if (other - slot) % self._cards == 0]

    def _takes(self, slot: int, job: Job) -> bool:
        held = self._held(slot)
        near = [x.training_id for worker in self._on_card(slot) for x in worker.jobs.values()]
        if near and not self._last_tries.isdisjoint([job.training_id, *near]):
            return False
        return len(held) < min(
            self._room.get(slot, job.together), *(x.together for x in (job, *held))
        )

    def _dispatch(self) -> None:
        while self._waiting:
            free = [slot for slot in range(self.slots) if self._takes(slot, self._waiting[0])]
            if not free:
                return
            slot, job = min(free, key=lambda x: len(self._held(x))), self._waiting.popleft()
            worker = self._workers.get(slot)
            for idle in self._on_card(slot) if job.training_id in self._last_tries else ():
                idle.close(patience=0)  # alone means with all of the memory
            if worker is None or not (worker.jobs or worker.is_alive):
                worker = self._workers[slot] = self._start_worker(slot)
            worker.start(job)
