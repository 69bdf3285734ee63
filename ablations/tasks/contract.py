"""All that the runner knows of what it trains. Planning must not need torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from ablations.records.plan import PlannedMetric, Run, Setup
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from ablations.records.attention import AttentionMap
    from ablations.records.results import Counts
    from ablations.store.folders import RunFolder, Trained, TrainingFolder

Config = dict[str, Any]
"""Dotted keys with values that JSON can hold."""

SECONDS = PlannedMetric(name="seconds", label="seconds", goal="min", cost=True)


@dataclass(frozen=True)
class Work:
    """A run, as a worker hands it to its task."""

    setup: Setup
    run: Run
    cache: Path
    threads: int = 1
    devices: int = 1
    warn: Callable[[str], None] = print
    capture: bool = False


@dataclass(frozen=True)
class Evaluation:
    """Of one split."""

    metrics: Mapping[str, float]
    counts: Mapping[str, "Counts"] = field(default_factory=dict)
    outputs: Sequence[str] | None = None
    signatures: Mapping[str, str] = field(default_factory=dict)
    trivial: Mapping[str, float] = field(default_factory=dict)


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
    """One of `ablate check`'s tests of one row."""

    check: str
    problem: str | None = None
    fatal: bool = True


DIFFERS = "differs from base"


class UnsafeToGoOn(InputError):
    """Raised by a run whose failure means that further runs could give wrong scores."""


@dataclass(frozen=True)
class FinishedRow:
    name: str
    setup: Setup
    runs: Sequence["RunFolder"]


class Model(Protocol):
    """A finished run, opened for use."""

    def predict(self, texts: Sequence[str]) -> list[str]: ...

    def attention(self, text: str) -> list["AttentionMap"]: ...

    def compute(self, function: Callable[..., Any], cache: Path) -> Any:
        """What a claim's function returns for this model."""


class Task(ABC):
    revision = 1
    """Raise it when a wrong score is fixed. The next `run` then scores older runs again."""
    presets: str | None = None
    """Its folder among the scales, if it has any."""
    file_keys: Sequence[str] = ()
    """The keys of a study file that are its own. All but `metrics` become settings."""
    spreads_over_devices = False
    takes_turns = False
    """Whether its runs can share a worker: see `turns`."""
    examples = "examples"
    """What its splits are made of, and its verdicts resample."""
    resumes = False
    """Whether a run that is stopped goes on from where it was."""
    opens = False
    """Whether it has `open`."""
    usage: Sequence[str] = ()
    """Commands that use a finished run, with `{run}` for its id."""
    knows_its_splits = True
    """Before training. If not, a table shows the test split only when it is asked for."""

    def __init__(self, name: str, goals: Mapping[str, Literal["min", "max"]]) -> None:
        self.name, self.goals = name, dict(goals)

    @abstractmethod
    def resolve(self, settings: Config) -> Config:
        """Validates, and fills in every key. Raises SettingError."""

    @abstractmethod
    def set_up(self, config: Config, cache: Path) -> Setup:
        """Reads the data and the code, and says what the ids depend on."""

    @abstractmethod
    def metrics(self, setup: Setup) -> list[PlannedMetric]:
        """The first is the default objective."""

    @abstractmethod
    def train(self, runs: Sequence[Work], folders: Sequence["TrainingFolder"]) -> list["Trained"]:
        """Each run in its own folder, going on from what that holds."""

    @abstractmethod
    def evaluate(self, run: Work, folder: "TrainingFolder") -> dict[str, Evaluation]:
        """By split."""

    # The rest is optional.

    def outline(self) -> "Task":
        """Itself; or, if planning runs the user's code, a stand-in that plans rows without runs."""
        return self

    def implied(self, study_file: Path) -> Config:
        """Settings that follow from where the study is."""
        return {}

    def hindsight(self, rows: Sequence[FinishedRow], split: str) -> list[str]:
        """Warnings that only the finished runs can give. The first row is the base."""
        return []

    def cautions(self, config: Config, chosen: Sequence[str]) -> list[str]:
        """What is allowed but probably not meant. `chosen` are the keys that the user set."""
        return []

    def prepare(self, setup: Setup, cache: Path) -> list[str]:
        """Does once what all workers need, and checks the config against it. Returns notes."""
        return []

    def changed_data(self, setup: Setup, cache: Path) -> list[str]:
        """The files besides plug-ins that differ from what the ids hashed."""
        return []

    def input_folder(self, setup: Setup) -> Path:
        """Where the relative names in `Trained.inputs` start."""
        return Path.cwd()

    def describe(self, setup: Setup) -> str:
        """The model, its data and its training, in a phrase for the methods paragraph."""
        return ""

    def cost(self, setup: Setup) -> float:
        """A run's time in any unit, from its settings alone. Only the ratios of rows matter."""
        return 1.0

    def fills_a_gpu(self, setup: Setup) -> bool:
        """Whether one run keeps a card busy, so that company would only delay it."""
        return False

    def from_counts(self, metric: str) -> Callable[["Counts"], "Counts"] | None:
        return None

    def texts(self, setup: Setup, cache: Path, split: str) -> list[tuple[str, str]]:
        """Inputs and references, to show beside the outputs."""
        return []

    def size(self, config: Config, setup: Setup | None, cache: Path) -> Size:
        """Without training, and without the data if there is no `setup`."""
        return Size()

    def parameters(self, config: Config, setup: Setup | None, cache: Path) -> int | None:
        """As in `size`, for a task that can count them faster than its FLOPs."""
        return self.size(config, setup, cache).parameters

    def check(self, config: Config, base: Config | None) -> list[Finding]:
        return []

    def start_worker(self, threads: int) -> None:  # noqa: B027
        """What no run's timing should include."""

    def gpu_problem(self) -> str | None:
        """In a worker: why its runs would not use a GPU."""
        return None

    def tidy(self) -> None:  # noqa: B027
        """Frees what an ended run held, for those that share its worker."""

    def probe(self, run: Work) -> Estimate | None:
        return None

    def open(self, setup: Setup, folder: "TrainingFolder") -> Model:
        raise InputError(f"This run's task, {self.name}, has no model that ablate can call.")
