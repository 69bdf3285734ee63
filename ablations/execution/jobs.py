"""What passes between the coordinator and a worker, and the interface of an engine."""

from collections.abc import Sequence
from typing import Literal, Protocol

from ablations.execution.shared_gpu.sharing import Sharing
from ablations.records.plan import Record, Run, Setup
from ablations.tasks.abilities import Finding
from ablations.tasks.contract import Config

OUT_OF_MEMORY = "out of memory"
"""Starts the cause of such a failure."""


class Job(Record):
    """One training, and each evaluation of it that is missing."""

    store: str
    directory: str
    """The coordinator's working directory, where `package.module:Class` is looked for."""
    runs: list[tuple[Setup, Run]]
    threads: int = 1
    devices: int = 1
    sharing: Sharing = Sharing()
    needs_gpu: bool = False
    """It was given one by a scheduler, so it must not train on a CPU instead."""
    probe: bool = False
    """Time a few steps instead, and write nothing."""
    cache: str | None = None
    """Where a probe finds the prepared data."""

    @property
    def training_id(self) -> str:
        return self.runs[0][1].training_id


class Check(Record):
    """A variant to test in a worker, where a crash of the user's code takes nothing else along."""

    task: str
    goals: dict[str, Literal["min", "max"]]
    config: Config
    base: Config | None


class Outcome(Record):
    status: Literal["done", "busy", "failed"]
    """`busy`: another process has claimed the training."""
    cause: str = ""
    stops_the_study: bool = False
    notes: list[str] = []
    seconds: float = 0.0
    """Of all the job's work, without the worker's start."""
    measured: dict[str, float] = {}
    """What a probe found."""
    findings: list[Finding] = []
    """What a check found."""


class Engine(Protocol):
    slots: int
    """How many workers there are, as far as is known."""

    def submit(self, jobs: Sequence[Job]) -> None:
        """To be started in this order."""

    def collect(self, timeout: float) -> list[tuple[Job, Outcome]]:
        """The jobs that have ended since the last call. Waits for one at most `timeout` seconds."""

    def close(self) -> None: ...
