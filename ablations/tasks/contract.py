"""All that the runner needs of what it trains. What a task may add is in `abilities`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ablations.records.plan import PlannedMetric, Run, Setup
from ablations.tasks.host import Host
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from ablations.records.results import Counts
    from ablations.store.folders import Trained, TrainingFolder

Config = dict[str, Any]
"""Dotted keys with values that JSON can hold."""
Goals = Mapping[str, Literal["min", "max"]]

SECONDS = PlannedMetric(name="seconds", label="seconds", goal="min", cost=True)


@dataclass(frozen=True)
class Work:
    """A run, as a worker hands it to its task."""

    setup: Setup
    run: Run
    cache: Path
    threads: int = 1
    devices: int = 1
    host: Host = field(default_factory=Host)
    parent: "TrainingFolder | None" = None
    """The finished training that it continues."""

    def warn(self, message: str) -> None:
        """The user sees it once, when the run ends."""
        self.host.notes.append(message)


@dataclass(frozen=True)
class Evaluation:
    """A run's scores on one evaluation set."""

    metrics: Mapping[str, float]
    counts: Mapping[str, "Counts"] = field(default_factory=dict)
    """For a metric, an array of [examples, counts]. With it, verdicts cover the examples' noise.

    A mean has two counts for each example: its value, and 1.
    """
    outputs: Sequence[str] | None = None
    signatures: Mapping[str, str] = field(default_factory=dict)
    trivial: Mapping[str, float] = field(default_factory=dict)
    """For a metric, the score of a model that has learned nothing."""


class UnsafeToGoOn(InputError):
    """Raised by a run whose failure means that further runs could give wrong scores."""


class Task(ABC):
    """A kind of training: how its settings are read, and how one run is trained and scored.

    `ablate run` calls the five methods in two phases, and in different processes.

    While it plans, before anything trains:

    1. `resolve`, for each variant, turns the study's settings into a complete config.
    2. `set_up`, for each variant, says what the config's runs depend on. That gives each run its
       id, and a run whose id is in the store is not made again.
    3. `metrics`, for the baseline, names the table's columns.

    In a worker, perhaps on another machine, for each run that the store lacks:

    4. `train`, unless a run with the same training id has finished its training.
    5. `evaluate`, which may come days later than `train`, and reads what that left in the folder.

    Each phase makes instances of its own. So whatever planning finds out must be in the `Setup`,
    and whatever training makes must be in its folder. Planning should not import torch, which
    would slow down every command. An exception in a worker fails that run alone.
    """

    revision = 1
    """Raise it when a wrong score is fixed. The next `run` then scores older runs again."""

    def __init__(self, name: str, goals: Goals) -> None:
        self.name = name
        self.goals = dict(goals)
        """The study's `metrics:`."""

    @abstractmethod
    def resolve(self, settings: Config) -> Config:
        """Validates one variant's settings, and returns them with every default filled in.

        It is called often, so it should read no data. Equal configs are taken to be one variant.

        Raises:
            SettingError: with the keys at fault, so that the message can name their line.
        """

    @abstractmethod
    def set_up(self, config: Config, cache: Path) -> Setup:
        """Reads the data and the code, and returns all that decides a run but for its seed.

        The setup's `training_identity` must hold everything that changes the training, and its
        `evaluation_identity` what changes only the scores. Its `splits` name the evaluation sets.

        Args:
            config: what `resolve` returned.
            cache: a folder for prepared data, which workers see too. It may be deleted.
        """

    @abstractmethod
    def metrics(self, setup: Setup) -> list[PlannedMetric]:
        """What `evaluate` measures. The first is what tuning optimizes by default."""

    @abstractmethod
    def train(self, work: Work, folder: "TrainingFolder") -> "Trained":
        """Trains with the seed `work.run.seed`, and leaves what scoring needs in `folder.path`.

        After an interruption it is called again with the same folder, from which it may resume.
        `folder.write_history` records its curve. A loss that is no longer finite is a result, not
        an error: return the status `diverged`.
        """

    @abstractmethod
    def evaluate(self, work: Work, folder: "TrainingFolder") -> dict[str, Evaluation]:
        """Scores a finished training, and returns an entry for each of `work.setup.splits`.

        One of them must be named `valid`. Tuning sees that one alone.
        """
