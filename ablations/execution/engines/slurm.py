"""Jobs as a Slurm array, through submitit. They go on without the coordinator.

Before it submits, the engine writes down each job's array and index. A later command finds
them in the queue by that name, so nothing is submitted twice, whenever the first one ended.
"""

import contextlib
import os
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import submitit

from ablations.execution.engines import Resources
from ablations.execution.jobs import Job, Outcome
from ablations.execution.pool import Pool
from ablations.execution.process import WorkerProcess, environment_with
from ablations.store.files import read_json, write_json
from ablations.store.store import Store
from lightning_modules.errors import InputError

USUAL_MINUTES = 240
_USUAL_CAP = 64
_LARGEST_ARRAY = 1000
"""Slurm's default MaxArraySize allows no more."""
_MOST_REQUEUES = 1000
_SECONDS_BETWEEN_LOOKS = 2
_SECONDS_BETWEEN_QUERIES = 60
"""A job that ends well says so in a file. Slurm is asked only about those that do not."""
_SECONDS_TO_SHOW = 15
"""For another node's file, over NFS."""
_SETTINGS = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT", "SBATCH_")
"""These are the user's or the site's, not a surrounding job's."""
_PER_NODE_LOCKS = {"nolock", "local_lock=all", "local_lock=flock", "localflock", "noflock"}


@dataclass(frozen=True)
class Ticket:
    array: str
    index: int
    runs: list[str]
    member: int = 0
    """Its place among the jobs of one array task."""

    @property
    def key(self) -> tuple[str, int]:
        return self.array, self.index


class ArrayTask:
    """What runs on a compute node. It needs the store's folder, and no network or database."""

    _pool: Pool | None = None

    def __call__(self, jobs: list[Job], outcome_files: list[str]) -> None:
        files = {job.training_id: Path(x) for job, x in zip(jobs, outcome_files, strict=True)}
        self._pool = jobs[0].sharing.pool(1, lambda _: WorkerProcess(jobs[0].threads))
        self._pool.submit([job for job in jobs if not files[job.training_id].exists()])
        while not all(file.exists() for file in files.values()):
            for job, outcome in self._pool.collect(1):
                write_json(files[job.training_id], outcome.model_dump())

    def checkpoint(self, *arguments: Any) -> submitit.helpers.DelayedSubmission:
        """submitit calls this shortly before the time limit, and requeues what it returns."""
        if self._pool:
            self._pool.close()
        return submitit.helpers.DelayedSubmission(ArrayTask(), *arguments)


def per_node_locks(folder: Path, mounts: str) -> str | None:
    """The mount option, if any, that keeps file locks in `folder` from reaching other nodes."""
    fields = [line.split() for line in mounts.splitlines()]
    around = [
        (len(x[1]), n, x[3])
        for n, x in enumerate(fields)
        if folder.is_relative_to(x[1].replace("\\040", " "))
    ]
    return min(_PER_NODE_LOCKS & set(max(around)[2].split(",")), default=None) if around else None


@contextlib.contextmanager
def outside_any_job() -> Iterator[None]:
    """A job submitted from within another would inherit its tasks, memory and GPUs."""
    kept = {name: x for name, x in os.environ.items() if name.startswith(_SETTINGS)}
    with submitit.helpers.clean_env(), environment_with(kept):
        yield


def _shows(path: Path) -> bool:
    """Listing a folder makes NFS forget that a file was absent."""
    with contextlib.suppress(OSError):
        return path.name in os.listdir(path.parent)  # noqa: PTH208
    return False


class SlurmEngine:
    def __init__(self, resources: Resources, store: Store, say: Callable[[str], None]) -> None:
        if not (shutil.which("sbatch") and shutil.which("squeue")):
            raise InputError("--engine slurm needs sbatch and squeue, which are not on the PATH.")
        if option := per_node_locks(store.root, Path("/proc/mounts").read_text()):
            raise InputError(
                f"The store {store.root} is mounted with '{option}', so two nodes could train one "
                "run at once. Choose a folder with cluster-wide locks for --store."
            )
        self.slots = resources.workers or max(1, _USUAL_CAP // resources.sharing.runs_per_worker)
        self._resources, self._store, self._say = resources, store, say
        self._folder = store.root / "slurm"
        self._tickets: list[tuple[Job, Ticket]] = []
        self._next_look = self._next_query = 0.0
        self._over: dict[tuple[str, int], float] = {}
        """When each job was first seen to have ended."""

    def submit(self, jobs: Sequence[Job]) -> None:
        with self._store.lock("slurm"):
            stored = [read_json(self._ticket_file(job)) for job in jobs]
            tickets = [Ticket(**x) if x else None for x in stored]
            tickets = [x if x and not self._outcome_file(x).exists() else None for x in tickets]
            if (queued := self._queue(filter(None, tickets))) is None:
                raise InputError("squeue does not answer, so nothing was submitted.")
            fresh = []
            for job, ticket in zip(jobs, tickets, strict=True):
                if ticket and ticket.key in queued:
                    self._tickets.append((job, ticket))
                else:
                    fresh.append(job)
            if len(fresh) < len(jobs):
                self._say(f"Slurm's queue holds {len(jobs) - len(fresh)} of the runs already.")
            groups = self._resources.sharing.groups(fresh, self._resources.workers)
            for start in range(0, len(groups), _LARGEST_ARRAY):
                self._submit_array(groups[start : start + _LARGEST_ARRAY])

    def collect(self, timeout: float) -> list[tuple[Job, Outcome]]:
        time.sleep(timeout)
        if (now := time.monotonic()) < self._next_look:
            return []
        self._next_look = now + _SECONDS_BETWEEN_LOOKS
        tickets = [ticket for _, ticket in self._tickets]
        queued = self._queue(tickets) if now >= self._next_query else None
        folders = {self._folder / ticket.array for ticket in tickets}
        written = {path for folder in folders for path in folder.glob("*.outcome.json")}
        ended, going = [], []
        for job, ticket in self._tickets:
            has_outcome = self._outcome_file(ticket) in written
            if has_outcome or (queued is not None and ticket.key not in queued):
                self._over.setdefault(ticket.key, now)
            is_late = now - self._over.get(ticket.key, now) >= _SECONDS_TO_SHOW
            if is_late or (has_outcome and self._results_show(job, ticket)):
                ended.append((job, self._outcome(job, ticket)))
            else:
                going.append((job, ticket))
        self._tickets = going
        return ended

    def _results_show(self, job: Job, ticket: Ticket) -> bool:
        if self._outcome(job, ticket).status != "done":
            return True
        files = [self._store.folder(run).path / "result.json" for _, run in job.runs]
        return all(
            _shows(path) for file in files for path in (file.parent.parent, file.parent, file)
        )

    def close(self) -> None:
        if arrays := sorted({ticket.array for _, ticket in self._tickets}):
            commands = "; ".join(f"scancel --name {array}" for array in arrays)
            self._say(f"The jobs continue in Slurm. To stop them: {commands}")

    def _ticket_file(self, job: Job) -> Path:
        return self._folder / "tickets" / f"{job.training_id}.json"

    def _outcome_file(self, ticket: Ticket) -> Path:
        member = f"-{ticket.member}" if ticket.member else ""
        return self._folder / ticket.array / f"{ticket.index}{member}.outcome.json"

    def _outcome(self, job: Job, ticket: Ticket) -> Outcome:
        if not {run.id for _, run in job.runs} <= set(ticket.runs):
            return Outcome(status="busy")  # it was another command's, with other evaluations
        if stored := read_json(self._outcome_file(ticket)):
            return Outcome.model_validate(stored)
        cause = f"its Slurm job ended early; Slurm's logs are in {self._folder / ticket.array}"
        return Outcome(status="failed", cause=cause)

    def _queue(self, tickets: Iterable[Ticket]) -> set[tuple[str, int]] | None:
        """None if Slurm does not answer, which says nothing about the jobs."""
        self._next_query = time.monotonic() + _SECONDS_BETWEEN_QUERIES
        if not (names := ",".join(sorted({ticket.array for ticket in tickets}))):
            return set()
        command = ["squeue", "--noheader", "--array", "--all", "--name", names, "--format", "%K %j"]
        answer = subprocess.run(command, capture_output=True, text=True, check=False)
        if answer.returncode:
            return None
        lines = (line.strip().partition(" ") for line in answer.stdout.splitlines())
        return {(name, int(index) if index.isdecimal() else 0) for index, _, name in lines}

    def _submit_array(self, groups: Sequence[Sequence[Job]]) -> None:
        resources, name = self._resources, f"ablate-{uuid.uuid4().hex[:8]}"
        tickets = [
            [Ticket(name, n, [run.id for _, run in x.runs], m) for m, x in enumerate(group)]
            for n, group in enumerate(groups)
        ]
        issued = list(zip(chain(*groups), chain(*tickets), strict=True))
        for job, ticket in issued:
            write_json(self._ticket_file(job), asdict(ticket))
        is_implied = resources.gpus is None and (resources.devices > 1 or resources.sharing.capture)
        gpus = resources.devices if is_implied else resources.gpus
        extra = (option.lstrip("-").partition("=") for option in resources.sbatch or ())
        additional = {key.replace("_", "-"): value or True for key, _, value in extra}
        cpus = additional.pop("cpus-per-task", resources.threads * resources.devices)
        parameters = {
            "job_name": name,
            "time": resources.time or USUAL_MINUTES,
            "partition": resources.partition,
            "cpus_per_task": cpus,
            "srun_args": [f"--cpus-per-task={cpus}"],  # from 22.05 to 23.11 it is not inherited
            "gpus_per_node": int(gpus) if gpus else None,
            "array_parallelism": resources.workers or _USUAL_CAP,
            "additional_parameters": additional,
        }
        executor = submitit.SlurmExecutor(self._folder / name, max_num_timeout=_MOST_REQUEUES)
        executor.update_parameters(**{key: x for key, x in parameters.items() if x is not None})
        outcome_files = [[str(self._outcome_file(x)) for x in own] for own in tickets]
        groups = [[x.model_copy(update={"needs_gpu": bool(gpus)}) for x in own] for own in groups]
        try:
            with outside_any_job():
                submitted = executor.map_array(ArrayTask(), groups, outcome_files)
        except submitit.core.utils.FailedJobError as error:
            raise InputError(f"Slurm refused the jobs: {' '.join(str(error).split())}") from None
        self._tickets += issued
        self._say(
            f"Submitted {len(issued)} to Slurm as job {submitted[0].job_id.partition('_')[0]}. You "
            "may log out: the same command collects the results later."
        )
