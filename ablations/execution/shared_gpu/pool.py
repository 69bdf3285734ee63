"""A pool whose workers hold several jobs each.

A failure may be the doing of another run in the worker, so only one that a job has alone counts.
Until then the job is retried from its checkpoint, with fewer runs beside it each time.
"""

from collections.abc import Callable

from ablations.execution.jobs import OUT_OF_MEMORY, Job, Outcome
from ablations.execution.pool import Pool
from ablations.execution.process import WorkerProcess


class SharingPool(Pool):
    def __init__(
        self, slots: int, start_worker: Callable[[int], WorkerProcess], gpus: int = 1
    ) -> None:
        """The slots take the `gpus` in turn, and share their memory."""
        super().__init__(slots, start_worker)
        self._gpus = gpus
        self._room: dict[int, int] = {}
        """For a slot whose memory has run out, the runs that it may hold."""
        self._crowded_out: set[str] = set()
        self._last_tries: set[str] = set()
        """Jobs that get a whole GPU."""
        self._notes: list[str] = []

    def _final(self, slot: int, outcomes: list[tuple[Job, Outcome]]) -> list[tuple[Job, Outcome]]:
        final = []
        for job, outcome in outcomes:
            if outcome.status == "failed" and job.sharing.runs_per_worker > 1:
                self._retry(job, outcome, slot, len(self._held(slot)) + len(outcomes))
            else:
                notes, self._notes = [*self._notes, *outcome.notes], []
                final.append((job, outcome.model_copy(update={"notes": notes})))
        return final

    def _retry(self, job: Job, outcome: Outcome, slot: int, runs_there: int) -> None:
        together = runs_there // 2
        # A run that is crowded out twice is large itself, which says nothing of the others.
        if outcome.cause.startswith(OUT_OF_MEMORY) and job.training_id not in self._crowded_out:
            self._crowded_out.add(job.training_id)
            if not self._room:
                self._notes.append("Memory ran out, so fewer runs share a worker from now on.")
            together = runs_there - 1
            self._room[slot] = max(1, min(together, self._room.get(slot, together)))
        if together <= 1:
            self._last_tries.add(job.training_id)
        sharing = job.sharing.model_copy(update={"together": max(1, together)})
        self._waiting.append(job.model_copy(update={"sharing": sharing}))

    def _on_gpu(self, slot: int) -> list[WorkerProcess]:
        return [x for other, x in self._workers.items() if (other - slot) % self._gpus == 0]

    def _takes(self, slot: int, job: Job) -> bool:
        held = self._held(slot)
        near = [x.training_id for worker in self._on_gpu(slot) for x in worker.jobs.values()]
        if near and not self._last_tries.isdisjoint([job.training_id, *near]):
            return False
        most = min(x.sharing.runs_per_worker for x in (job, *held))
        return len(held) < min(most, self._room.get(slot, most))

    def _slot_for(self, job: Job) -> int | None:
        free = [slot for slot in range(self.slots) if self._takes(slot, job)]
        slot = min(free, key=lambda x: len(self._held(x)), default=None)
        if slot is not None and job.training_id in self._last_tries:
            for idle in self._on_gpu(slot):
                idle.close(patience=0)  # alone means with all of the memory
        return slot
