"""What a task may also do. It has an ability by having the members, and needs no base class."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from ablations.records.plan import Setup
from ablations.tasks.contract import Config, Task, Work

if TYPE_CHECKING:
    from ablations.records.attention import AttentionMap
    from ablations.records.results import Counts
    from ablations.store.folders import RunFolder, TrainingFolder


# Reading a study.


@runtime_checkable
class HasPresets(Protocol):
    presets: str
    """Its folder in `studies/scales`."""


@runtime_checkable
class HasFileKeys(Protocol):
    file_keys: Sequence[str]
    """The top-level keys of a study file that are its own. They become settings."""


@runtime_checkable
class ScoresBenchmarks(Protocol):
    scores_benchmarks: bool
    """It gets a study's `benchmarks` as a setting. Without that, they must be among its splits."""


@runtime_checkable
class RunsBesideTheStudy(Protocol):
    def implied(self, study_file: Path) -> Config:
        """Settings that follow from where the study is."""

    def input_folder(self, setup: Setup) -> Path:
        """Where the names in `Trained.inputs` start, in place of the working directory."""


@runtime_checkable
class HasOutline(Protocol):
    def outline(self) -> Task:
        """If planning runs the user's code: a stand-in that plans variants without runs."""


# Before training.


@dataclass(frozen=True)
class Size:
    parameters: int | None = None
    flops: float | None = None


@dataclass(frozen=True)
class Estimate:
    """Of one run, from a short probe."""

    training_seconds: float
    evaluation_seconds: float
    parameters: int
    gpu_memory: int = 0
    bf16_gain: float = 1.0
    """How many times as fast it would train in bf16, if that is not what it does."""


@dataclass(frozen=True)
class Finding:
    """One of `ablate check`'s tests of one variant."""

    check: str
    problem: str | None = None
    fatal: bool = True


DIFFERS = "differs from base"


@runtime_checkable
class Cautions(Protocol):
    def cautions(self, config: Config, chosen: Sequence[str]) -> list[str]:
        """What is allowed but probably not meant. `chosen` are the keys that the user set."""


@runtime_checkable
class Prepares(Protocol):
    def prepare(self, setup: Setup, cache: Path) -> list[str]:
        """Does once what all workers need, and checks the config against it. Returns notes."""


@runtime_checkable
class Checks(Protocol):
    def check(self, config: Config, base: Config | None) -> list[Finding]:
        """Quick tests of an untrained variant, in a worker. `base` is None for the baseline."""


@runtime_checkable
class ExplainsRuns(Protocol):
    """A task whose runs can be tested only by making one."""

    def command_line(self, setup: Setup, seed: int, folder: "TrainingFolder") -> str: ...

    def score_sources(
        self, setup: Setup, folder: "TrainingFolder"
    ) -> Mapping[tuple[str, str], str]:
        """For an evaluation set and a metric, where a finished run's score was read."""


@runtime_checkable
class Sizes(Protocol):
    def size(self, config: Config, setup: Setup | None, cache: Path, flops: bool = True) -> Size:
        """Without training, and without the data if there is no `setup`. FLOPs only if asked."""


@runtime_checkable
class Costs(Protocol):
    def cost(self, setup: Setup) -> float:
        """A run's time in any unit, from its settings alone. Only ratios matter."""


@runtime_checkable
class Probes(Protocol):
    def probe(self, work: Work) -> Estimate:
        """Times a few steps for `ablate plan`, and writes nothing."""


@runtime_checkable
class Continues(Protocol):
    """With `parent:`, its `train` starts from what another training left in `work.parent`."""

    def require_fit(self, setup: Setup, parent: Setup) -> None:
        """Raises a `SettingError` if the settings show that the one cannot continue the other."""

    def can_continue(self, folder: "TrainingFolder") -> bool:
        """Whether a finished parent's files are here, which an import may have left out."""


# In a worker.


@runtime_checkable
class SetsUpWorkers(Protocol):
    def start_worker(self, threads: int) -> None:
        """Before each run: what its timing should not include."""

    def gpu_problem(self) -> str | None:
        """Why its runs would not use a GPU that they were given."""

    def tidy(self) -> None:
        """After each run: frees what that held. It raises if the worker is unfit for another."""


@runtime_checkable
class Resumes(Protocol):
    resumes: bool
    """A run that is stopped loses no work, so `--budget` need not wait for it."""


@runtime_checkable
class SpreadsOverDevices(Protocol):
    spreads_over_devices: bool
    """`--devices` leaves its batch size as it is."""


# Afterwards.


@dataclass(frozen=True)
class FinishedVariant:
    name: str
    setup: Setup
    runs: Sequence["RunFolder"]


class Model(Protocol):
    """A finished run, opened for use."""

    def predict(self, texts: Sequence[str]) -> list[str]: ...

    def attention(self, text: str) -> list["AttentionMap"]: ...

    def compute(self, function: Callable[..., Any], cache: Path) -> Any:
        """What a claim's function returns for this model."""


@runtime_checkable
class Serves(Protocol):
    usage: Sequence[str]
    """Commands that use a finished run, with `{run}` for its id."""

    def open(self, setup: Setup, folder: "TrainingFolder") -> Model: ...


@runtime_checkable
class ScoresText(Protocol):
    examples: str
    """What its evaluation sets are made of, such as `sentences`."""

    def from_counts(self, metric: str) -> Callable[["Counts"], "Counts"] | None:
        """A score from the sum of the examples' counts, for a metric that is no mean."""

    def texts(self, setup: Setup, cache: Path, split: str) -> list[tuple[str, str]]:
        """Inputs and references, to show beside the outputs."""


@runtime_checkable
class TracksChanges(Protocol):
    def changed_data(self, setup: Setup, cache: Path) -> list[str]:
        """The files besides plug-ins that differ from what the ids hashed."""


@runtime_checkable
class Describes(Protocol):
    def describe(self, setup: Setup) -> str:
        """The model, its data and its training, in a phrase for the methods paragraph."""


@runtime_checkable
class MayIgnoreSeeds(Protocol):
    def seed_advice(self, setup: Setup) -> str:
        """How to get the seed to it. A variant whose seeds give equal scores has no verdict."""


@runtime_checkable
class Reviews(Protocol):
    def review(self, variants: Sequence[FinishedVariant], split: str) -> list[str]:
        """Warnings that only the finished runs can give. The baseline comes first."""
