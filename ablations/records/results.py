"""What a study's runs measured on one evaluation set: all that analysis and reports read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ablations.records.margins import WrittenMargin

Status = Literal["pending", "running", "finished", "diverged", "failed"]
Support = Literal["supported", "contradicted", "inconclusive"]
Counts = NDArray[np.float64]
Noise = Literal["seeds", "examples", "settings"]

GROUPS = "group"
"""Among a run's counts: [examples, 1] whole numbers. Examples that share one are resampled whole.

Only which examples share a number matters, not the numbers themselves."""
EXAMPLE_IDS = "example"
"""Among a run's counts: [examples, 1] whole numbers that stand for each example's id and label.

Runs that have them are paired only if they are equal. Without them, examples pair by position."""

CHANCE = "accuracy by chance"
"""Among a run's trivial scores: the accuracy of guessing."""

EVALUATION_SETS = {"valid": "validation split", "test": "test split"}
"""The usual names, with their labels. Any other name is its own label."""
VALIDATION, TEST = EVALUATION_SETS


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    goal: Literal["min", "max"]
    log: bool = False
    """Tested as its logarithm, shown in its own units."""
    cost: bool = False
    """Measures time or memory, so it depends on the machine and its load."""
    extra: bool = False
    """In JSON and CSV, but a column of the printed tables only if the study asks for it."""
    from_counts: Callable[[Counts], Counts] | None = None
    """Summed per-example counts [..., counts] -> scores [...]."""


@dataclass(frozen=True)
class RunResult:
    """One seed of one variant. The callables read files, so call them only when needed."""

    id: str
    seed: int | None
    status: Status
    training_id: str | None = None
    folder: str | None = None
    """In our store. None for a run from elsewhere."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    error: str | None = None
    """Why a run failed or diverged."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Library versions, threads and hardware. Variants should agree on them."""
    tokenizer: str | None = None
    """Names the tokenizer. Perplexities compare only within one."""
    signatures: Mapping[str, str] = field(default_factory=dict)
    """Per metric, how it was computed, as sacreBLEU writes that."""
    trivial: Mapping[str, float] = field(default_factory=dict)
    """Per metric, the score of a model that knows word frequencies and nothing else."""
    counts: Callable[[], Mapping[str, Counts]] = dict
    """Per metric, [examples, counts]; also GROUPS, EXAMPLE_IDS and what predictions give."""
    history: Callable[[], Sequence[Mapping[str, float]]] = list
    """Points such as {"step": 100, "train_loss": 4.2, "valid_loss": 3.9}; keys may be absent."""
    outputs: Callable[[], Sequence[str]] = list

    @property
    def awaits_retry(self) -> bool:
        """It failed in a study of ours, so the next `ablate run` tries it again."""
        return self.status == "failed" and self.folder is not None


@dataclass(frozen=True)
class RowResult:
    name: str
    runs: Sequence[RunResult]
    changes: Mapping[str, Any] = field(default_factory=dict)
    parameters: int | None = None
    flops: float | None = None
    """Of one run's training, counted."""
    tuned: Mapping[str, Any] = field(default_factory=dict)
    """The values that this variant's hyperparameter search chose."""
    importances: Mapping[str, float] = field(default_factory=dict)
    """How much each tuned key mattered in that search; they sum to 1."""
    paper: Mapping[str, float] = field(default_factory=dict)
    """Per metric, a published figure to print beside ours."""
    group: str | None = None
    sentences: str | None = None
    """Names what it is scored on. Variants compare only on the same sentences."""
    cell: tuple[Any, ...] | None = None
    """Its value on each axis of the study's grid, if it is in the grid."""
    computes_the_base: bool = False
    against: str | None = None
    """The variant that it is tested against, unless that is the baseline."""
    parts: Sequence[str] = ()
    """The study's named changes that it has."""
    trials_diverged: bool = False
    """Every trial of its hyperparameter search did, so it will have no runs."""
    ignores_its_seed: bool = False
    """A program whose runs are all the same, so that the noise between seeds is unknown."""

    @property
    def is_ours(self) -> bool:
        """It was trained by `ablate run`, and not read by `compare`."""
        return any(run.folder for run in self.runs)

    setting: str | None = None


@dataclass(frozen=True)
class Evidence:
    finding: str
    verdict: Support


@dataclass(frozen=True)
class ClaimResult:
    says: str
    verdict: Support
    evidence: Sequence[Evidence]


@dataclass(frozen=True)
class StudyResults:
    """The first variant is the baseline."""

    name: str
    split: str | None
    metrics: Sequence[Metric]
    rows: Sequence[RowResult]
    title: str = ""
    """Such as `core (quick, multi30k en-de)`."""
    margins: Mapping[str, WrittenMargin] = field(default_factory=dict)
    signatures: Mapping[str, str] = field(default_factory=dict)
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Each axis's key and values."""
    notes: Sequence[str] = ()
    """Sentences that belong under the table, such as how the preset departs from the paper."""
    pointer: str = ""
    """To the preset that suits a comparison with the paper."""
    warnings: Sequence[str] = ()
    claims: Sequence[ClaimResult] = ()
    command: str = ""
    """Reruns the study."""
    study_text: str = ""
    base_config: Mapping[str, Any] = field(default_factory=dict)
    sources: Callable[[], Sequence[str]] = list
    references: Callable[[], Sequence[str]] = list
    examples: str = "sentences"
    """What the evaluation set is made of."""
    looks: Sequence[int] = ()
    """In sequential testing, how many seeds each interim analysis sees."""
    settle: Sequence[str] = ()
    """The metrics that the study is about."""
    settings: Mapping[str, "StudyResults"] = field(default_factory=dict)
    """With `across`, each is a study of its own, and `rows` are all of theirs in turn.

    A variant has one name in all of them. One that a setting lacks is left out of that setting's
    rows, or has no runs there; the baseline is always the first row."""
    benchmarks: Mapping[str, "StudyResults"] = field(default_factory=dict)
    """The same trained runs, scored on further evaluation sets.

    Each has the rows of these results, with the same names, and runs with the same seeds. Its
    `metrics` are those that it measures, under their plain names (`accuracy`, not `arc/accuracy`),
    and its `margins` go by those names. A run that was not scored on it lacks the metric. Two or
    more benchmarks with a metric of one name get its Average. Where there are only benchmarks,
    `metrics` here is empty. With `settings`, each setting has its own, and these are not read."""
    average: bool = False
    """Asks for each metric's Average over the settings; without settings, for one over `metrics`.

    Costs are left out of that one, and metrics with different goals are an InputError."""
    unit: Noise = "seeds"
    """What is tested where a variant has one run. With "seeds", nothing is.

    "examples": each variant is one checkpoint, whose run has counts; they are paired by example.
    "settings": each cell is one run, and only the Average gets a verdict, from a paired t-test over
    its columns, be they settings, benchmarks or metrics.
    The outermost results decide, for their settings and benchmarks too."""

    @property
    def evaluation_set(self) -> str:
        """The name of what the runs were scored on. Results from elsewhere give none."""
        return self.split or ""
