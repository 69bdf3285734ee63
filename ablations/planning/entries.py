"""A plan's runs as the trackers show them: an entry for each variant's seed or trial."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ablations.records.plan import Plan, PlannedRow, Run, Setup, full_name


@dataclass(frozen=True)
class Entry:
    experiment: str
    name: str
    row: PlannedRow
    setup: Setup
    run: Run
    trial_params: dict[str, Any] | None = None
    """Set for a tuning trial."""

    @property
    def key(self) -> str:
        """Twin variants share an id, and an edited variant keeps its name."""
        return f"{self.run.id} {self.name}"

    @property
    def parent(self) -> "Entry | None":
        if not (self.setup.parent and (run := self.run.parent)):
            return None
        name = full_name("parent", self.row.setting)
        row = self.row.model_copy(update={"name": name, "setup": self.setup.parent})
        return Entry(self.experiment, f"{name} / seed {run.seed}", row, row.setup, run)


def tuning_title(plan: Plan) -> str:
    return f"{plan.title} tuning"


def entries(plan: Plan) -> Iterator[Entry]:
    for row in plan.rows:
        for trial in row.trials:
            if trial.setup and trial.run:
                name = f"{row.name} / trial {trial.number + 1}"
                yield Entry(tuning_title(plan), name, row, trial.setup, trial.run, trial.params)
    for row, run in plan.table_runs():
        yield _seed_entry(plan, row, run)


def entries_ahead(plan: Plan) -> Iterator[Entry]:
    rows = {row.name: row for row in plan.rows}
    return (_seed_entry(plan, rows[name], run) for name, run in plan.ahead)


def _seed_entry(plan: Plan, row: PlannedRow, run: Run) -> Entry:
    return Entry(plan.title, f"{row.name} / seed {run.seed}", row, row.setup, run)
