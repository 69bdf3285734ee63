"""A study as variants and runs. The store keeps it as JSON, so these fields are a stored format."""

import re
from collections.abc import Callable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from ablations.records.margins import WrittenMargin

SET_NAME = re.compile(r"\w[\w .-]*")
"""Of an evaluation set. It becomes a part of files' names."""


def full_name(name: str, setting: str | None) -> str:
    return name if setting is None else f"{setting}: {name}"


def own_name(name: str, setting: str | None) -> str:
    return name.removeprefix(full_name("", setting))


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
    source_corpora: list[str] = []
    """In place of it, one for each source of a mixture."""
    benchmark_corpora: list[str] = []
    """Likewise, one for each benchmark."""
    grouped: bool = False
    """Whether the task found an evaluation set's examples in groups, such as documents."""
    plugins: dict[str, str] = {}
    """The fingerprint of each reference in the config."""
    goals: dict[str, Literal["min", "max"]] = {}
    """The metrics of a user's own module."""
    splits: list[str] = ["valid"]
    sizes: dict[str, int] = {}
    """How many examples each split has, if the task knows."""
    notes: list[str] = []
    details: dict[str, Any] = {}
    """What else the task needs in a worker, and ids leave out."""
    repeats: dict[str, str] = {}
    """For a training id whose stored run read other data, the id that takes its place."""
    chosen_on_validation: bool = False
    """Whether the validation split picks the weights, which flatters their scores there."""
    parent: "Setup | None" = None
    """The training that its runs continue."""
    parent_seed: int | None = None
    """Set if all seeds continue one parent."""
    is_parent: bool = False
    """It keeps what continuing needs, and is scored on nothing."""

    def seed_of_parent(self, seed: int) -> int:
        return seed if self.parent_seed is None else self.parent_seed

    def with_parent(self) -> list["Setup"]:
        return [self, self.parent] if self.parent else [self]


class Run(Record):
    seed: int
    training_id: str
    id: str
    pruning: dict[str, Any] | None = None
    """The curve's `key`, its `goal`, and `bars`: what its nth point must reach."""
    parent: "Run | None" = None

    @property
    def folder(self) -> str:
        return f"runs/{self.training_id}/{self.id}"


def with_parents(runs: list[Run]) -> list[Run]:
    parents = {run.parent.id: run.parent for run in runs if run.parent}
    return [*parents.values(), *runs]


class Trial(Record):
    number: int
    params: dict[str, Any]
    setup: Setup | None = None
    """None if the parameters don't fit the variant."""
    run: Run | None = None


class PlannedRow(Record):
    name: str
    changes: dict[str, Any]
    setup: Setup
    runs: list[Run]
    """Empty while the variant's search is unfinished."""
    trials: list[Trial] = []
    tuned: dict[str, Any] = {}
    importances: dict[str, float] = {}
    paper: dict[str, float] = {}
    group: str | None = None
    cell: list[Any] | None = None
    computes_the_base: bool = False
    """A check found the baseline's outputs and gradients in it."""
    setting: str | None = None
    """In a study with `across`. It is also the start of the variant's name."""
    against: str | None = None
    """The own name of the variant that it is tested against, unless that is the baseline."""
    parts: list[str] = []

    @property
    def own_name(self) -> str:
        return own_name(self.name, self.setting)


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
    needs_a_benchmark: bool = False
    """The validation split does not have it."""


class Rule(Record):
    """What decides the verdicts besides the scores, and must be chosen before those are seen."""

    seeds: list[int]
    looks: list[int] = []
    """With sequential testing, how many of the seeds each interim analysis sees."""
    settle: list[str] = []
    """With sequential testing, the metrics whose open verdicts get a variant more seeds."""
    margins: dict[str, WrittenMargin] = {}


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
    margins: dict[str, WrittenMargin] = {}
    grid: dict[str, list[Any]] = {}
    tune: dict[str, Any] | None = None
    quoted: dict[str, dict[str, float]] = {}
    """Published variants that we do not train."""
    included: dict[str, "Plan"] = {}
    """By the names that the study file calls them."""
    claims: list[dict[str, Any]] = []
    computed: dict[str, tuple[bool | None, str]] = {}
    """What each claim's function found on the baseline's first run."""
    notes: list[str] = []
    warnings: list[str] = []
    command: str = ""
    study_text: str = ""
    started: float = 0.0
    left_behind: list[Run] = []
    """Runs of earlier versions of the study."""
    seeds: list[int] = []
    """With sequential testing, all that a variant may get."""
    looks: list[int] = []
    settle: list[str] = []
    match: dict[str, str] = {}
    """For `parameters` or `flops`, the key that was solved for."""
    matched_rows: list[str] = []
    """Empty if it was solved for in all."""
    pointer: str = ""
    """To the preset that suits a comparison with the paper."""
    declared: Rule | None = None
    """The rule under which the first results were seen."""
    ahead: list[tuple[str, Run]] = []
    """Runs that the next interim analysis may need, the likeliest first. No table reads them."""
    answers: list[str] = []
    """The store's answers that planning used."""
    design: list[str] = []
    parent_changes: dict[str, Any] | None = None
    average: bool = False
    """Over the settings."""
    benchmarks: list[str] = []
    """Evaluation sets beside `split`, each a column of the table."""

    @property
    def rule(self) -> Rule:
        return Rule(seeds=self.seeds, looks=self.looks, settle=self.settle, margins=self.margins)

    def setups(self) -> list[Setup]:
        trials = [trial.setup for row in self.rows for trial in row.trials if trial.setup]
        return [
            x for own in (*(row.setup for row in self.rows), *trials) for x in own.with_parent()
        ]

    def with_setups(self, change: Callable[[Setup], Setup]) -> "Plan":
        """With each of `setups` changed, but not those of included studies."""

        def whole(setup: Setup) -> Setup:
            return change(
                setup.model_copy(update={"parent": setup.parent and change(setup.parent)})
            )

        def changed(row: PlannedRow) -> PlannedRow:
            trials = [
                trial.model_copy(update={"setup": whole(trial.setup)}) if trial.setup else trial
                for trial in row.trials
            ]
            return row.model_copy(update={"setup": whole(row.setup), "trials": trials})

        return self.model_copy(update={"rows": list(map(changed, self.rows))})

    def base_of(self, row: PlannedRow) -> PlannedRow:
        return next(other for other in self.rows if other.setting == row.setting)

    def by_setting(self) -> dict[str | None, "Plan"]:
        """Each setting as a study of its own; or the study itself, under None."""
        rows: dict[str | None, list[PlannedRow]] = {}
        for row in self.rows:
            alone = row.model_copy(update={"name": row.own_name, "setting": None})
            rows.setdefault(row.setting, []).append(alone)
        return {name: self.model_copy(update={"rows": own}) for name, own in rows.items()}

    @property
    def objective(self) -> PlannedMetric:
        """What the variants' searches optimize."""
        wanted = (self.tune or {}).get("metric")
        return next(metric for metric in self.metrics if wanted in (None, metric.name))

    def table_runs(self) -> list[tuple[PlannedRow, Run]]:
        """Seed by seed, so that an early stop leaves a whole table."""
        runs = [(n, row, run) for row in self.rows for n, run in enumerate(row.runs)]
        return [(row, run) for _, row, run in sorted(runs, key=lambda entry: entry[0])]

    def needed_runs(self) -> list[Run]:
        trials = [trial.run for row in self.rows for trial in row.trials if trial.run]
        return with_parents([*trials, *(run for _, run in self.table_runs())])

    def all_runs(self) -> list[Run]:
        return [*self.needed_runs(), *with_parents([run for _, run in self.ahead])]
