"""Who shares a worker with whom, on a card whose memory is a number."""

import select

import pytest

from ablations import InputError
from ablations.execution.engines import Resources
from ablations.execution.jobs import OUT_OF_MEMORY, Job, Outcome
from ablations.execution.shared_gpu.pool import SharingPool
from ablations.execution.shared_gpu.sharing import Sharing
from ablations.records.plan import Run, Setup

SETUP = Setup(task="x", config={}, training_identity={}, evaluation_identity={}, data_label="")


class OnCard:
    """A worker. A job's seed is its memory. With too much, the newest fails; else one ends."""

    is_alive = True

    def __init__(self, memory, workers):
        self.memory, self.workers, self.jobs, self.company = memory, workers, {}, []

    def start(self, job):
        self.jobs[job.training_id] = job

    def poll(self):
        names = list(self.jobs)
        held = [job for worker in self.workers for job in worker.jobs.values()]
        if sum(job.runs[0][1].seed for job in held) > self.memory:
            return [(self.jobs.pop(names[-1]), Outcome(status="failed", cause=OUT_OF_MEMORY))]
        self.company.append(len(names))
        return [(self.jobs.pop(names[0]), Outcome(status="done"))]

    def close(self, patience):
        pass


def finish(sizes, memory, monkeypatch, slots=1):
    monkeypatch.setattr(select, "select", lambda *_: None)
    runs = [Run(seed=size, training_id=str(n), id=str(n)) for n, size in enumerate(sizes)]
    jobs = [
        Job(store="", directory="", runs=[(SETUP, run)], sharing=Sharing(together=32))
        for run in runs
    ]
    workers = []
    workers += [OnCard(memory, workers) for _ in range(slots)]
    return SharingPool(slots, workers.__getitem__).finish(jobs), workers[0].company


def test_a_card_is_filled_to_what_its_memory_allows(monkeypatch):
    outcomes, company = finish([1] * 60, 10, monkeypatch)
    assert {x.status for x in outcomes} == {"done"}
    assert company[:40] == [10] * 40
    assert sum("Memory ran out" in note for x in outcomes for note in x.notes) == 1


@pytest.mark.parametrize("slots", [1, 4])
def test_only_a_run_that_does_not_fit_alone_fails(monkeypatch, slots):
    sizes = [1, 10, 3, 11, 1, 1, 9, 2] * 3
    outcomes, _ = finish(sizes, 10, monkeypatch, slots)
    assert [x.status for x in outcomes] == ["failed" if x > 10 else "done" for x in sizes]


def test_a_scheduler_gets_groups_of_long_and_short_jobs():
    jobs = list(range(7))
    assert Sharing().groups(jobs, None) == [[job] for job in jobs]
    assert Sharing(together=3).groups(jobs, None) == [[0, 3, 6], [1, 4], [2, 5]]
    assert Sharing(capture=True).groups(jobs, 2) == [[0, 2, 4, 6], [1, 3, 5]]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"together": 0}, "1 or more"),
        ({"together": 33}, "the most is 32"),
        ({"capture": True, "devices": 2}, "one GPU a run"),
        ({"engine": "ray", "capture": True, "gpus": 0}, "needs a GPU"),
    ],
)
def test_flags_that_cannot_work_are_refused(flags, message):
    sharing = Sharing(together=flags.pop("together", None), capture=flags.pop("capture", False))
    with pytest.raises(InputError, match=message):
        Resources(**flags, sharing=sharing)
