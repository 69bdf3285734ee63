"""A study as rows and runs. The store keeps it as JSON, so these fields are a stored format."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Setup(Record):
    """All that decides a run's result, but for the seed."""

    task: str
    config: dict[str, Any]
    """Fully resolved, with dotted keys."""
    training_identity: dict[str, Any]
    evaluation_identity: dict[str, Any]
    data_label: str
    corpus: str | None = None
    """A folder in the store's cache."""
    plugins: dict[str, str] = {}
    """The fingerprint of each reference in the config."""
    goals: dict[str, Literal["min", "max"]] = {}
    """The metrics of a user's own module."""
    splits: list[str] = ["valid"]
    notes: list[str] = []


class Run(Record):
    seed: int
    training_id: str
    id: str
    pruning: dict[str, Any] | None = None
    """The curve's `key`, its `goal`, and `bars`: what its nth point must reach."""

    @property
    def folder(self) -> str:
        return f"runs/{self.training_id}/{self.id}"


class Trial(Record):
    number: int
    params: dict[str, Any]
    setup: Setup | None = None
    """None if the parameters don't fit the row."""
    run: Run | None = None


class PlannedRow(Record):
    name: str
    changes: dict[str, Any]
    setup: Setup
    runs: list[Run]
    """Empty while the row's search is unfinished."""
    trials: list[Trial] = []
    tuned: dict[str, Any] = {}
    importances: dict[str, float] = {}
    paper: dict[str, float] = {}
    group: str | None = None
    cell: list[Any] | None = None
    computes_the_base: bool = False
    """A check found the base's outputs and gradients in it."""


class PlannedMetric(Record):
    name: str
    label: str
    goal: Literal["min", "max"]
    log: bool = False
    cost: bool = False
    extra: bool = False
    curve: str | None = None
    """The key of a run's history that foretells it, so that a search can prune by it."""
    per_token: bool = False
    """It compares only within one tokenizer."""


class Plan(Record):
    name: str
    title: str
    """Names its MLflow experiment and Optuna study."""
    split: str
    metrics: list[PlannedMetric]
    rows: list[PlannedRow]
    source: str = ""
    """The study file."""
    home: str = ""
    """Where the store was, so that paths can follow a project that has moved with it."""
    scale: str | None = None
    margins: dict[str, float] = {}
    grid: dict[str, list[Any]] = {}
    tune: dict[str, Any] | None = None
    quoted: dict[str, dict[str, float]] = {}
    """Published rows that we do not train."""
    included: dict[str, "Plan"] = {}
    """By the names that the study file calls them."""
    claims: list[dict[str, Any]] = []
    computed: dict[str, tuple[bool | None, str]] = {}
    """What each claim's function found on the base's first run."""
    notes: list[str] = []
    warnings: list[str] = []
    command: str = ""
    study_text: str = ""
    started: float = 0.0
    left_behind: list[Run] = []
    """Runs of earlier versions of the study."""

    @property
    def objective(self) -> PlannedMetric:
        """What the rows' searches optimize."""
        wanted = (self.tune or {}).get("metric")
        return next(metric for metric in self.metrics if wanted in (None, metric.name))

    def table_runs(self) -> list[tuple[PlannedRow, Run]]:
        """Seed by seed, so that an early stop leaves a whole table."""
        runs = [(n, row, run) for row in self.rows for n, run in enumerate(row.runs)]
        return [(row, run) for _, row, run in sorted(runs, key=lambda entry: entry[0])]

    def all_runs(self) -> list[Run]:
        trials = [trial.run for row in self.rows for trial in row.trials if trial.run]
        return [*trials, *(run for _, run in self.table_runs())]
