"""A `Task` plans, mostly without torch. A `Training` is one run of it inside a worker."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ablations.plan import PlannedMetric, Setup

if TYPE_CHECKING:
    from pytorch_lightning import LightningDataModule, LightningModule
    from torch import Tensor

    from ablations.results import Counts

Config = dict[str, Any]
"""Dotted keys with values that JSON can hold."""

SECONDS = PlannedMetric(name="seconds", label="seconds", goal="min", cost=True)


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
    parameters: int
    flops: float | None = None


@dataclass(frozen=True)
class Estimate:
    """Of one run, from a short probe."""

    training_seconds: float
    evaluation_seconds: float
    parameters: int


@dataclass(frozen=True)
class Finding:
    """One of `ablate check`'s tests of one row."""

    check: str
    problem: str | None = None
    fatal: bool = True


class Training(Protocol):
    module: "LightningModule"
    datamodule: "LightningDataModule | None"
    trainer_options: dict[str, Any]
    """The budget and the precision."""
    measure: Callable[[], dict[str, float]] | None
    """Validates between two updates. With it, a run resumes at any step; without, at an epoch."""
    files: Mapping[str, bytes]
    """What to keep beside the weights."""

    def final_weights(self) -> dict[str, "Tensor"]: ...

    def costs(self, training_seconds: float) -> dict[str, float]:
        """Metrics of the training itself."""

    def size(self) -> Size: ...

    def evaluate(self, weights: Mapping[str, "Tensor"], device: str) -> dict[str, Evaluation]:
        """By split."""


class Task(Protocol):
    def resolve(self, settings: Config) -> Config:
        """Validates, and fills in every key. Raises SettingError."""

    def cautions(self, config: Config, chosen: Sequence[str]) -> list[str]:
        """What is allowed but probably not meant. `chosen` are the keys that the user set."""

    def set_up(self, config: Config, cache: Path) -> Setup:
        """Reads the data and the plug-ins, which the ids depend on."""

    def prepare(self, setup: Setup, cache: Path) -> list[str]:
        """Does once what all workers need, and checks the config against it. Returns notes."""

    def metrics(self, setup: Setup) -> list[PlannedMetric]:
        """The first is the default objective."""

    def size(self, config: Config, setup: Setup | None, cache: Path) -> Size:
        """Without training, and without the data if there is no `setup`."""

    def check(self, config: Config, base: Config | None) -> list[Finding]: ...

    def probe(self, setup: Setup, cache: Path, device: str) -> Estimate: ...

    def texts(self, setup: Setup, cache: Path, split: str) -> list[tuple[str, str]]:
        """Inputs and references, to show beside the outputs."""

    def training(self, setup: Setup, seed: int, cache: Path, device: str) -> Training: ...
