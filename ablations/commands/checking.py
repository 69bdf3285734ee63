"""`check`: quick tests of each row's model, which `run` makes first where there are plug-ins."""

from collections.abc import Callable, Sequence

from ablations.plan import Plan, PlannedRow
from ablations.store.store import Store
from ablations.study.loading import Study
from ablations.study.rows import Row
from ablations.tasks.interface import Finding
from lightning_modules.errors import InputError


def check_row(study: Study, plan: Plan, row: PlannedRow) -> list[Finding]:
    base = plan.rows[0]
    return study.task.check(row.setup, None if row is base else base.setup)


def require_sound_plugins(
    study: Study, rows: Sequence[Row], plan: Plan, store: Store, say: Callable[[str], None]
) -> None:
    for row, planned in zip(rows, plan.rows, strict=True):
        is_done = planned.runs and all(store.folder(run).record() for run in planned.runs)
        if is_done or not planned.setup.plugins:
            continue
        for finding in check_row(study, plan, planned):
            message = f"the row '{row.name}' fails the check '{finding.check}': {finding.problem}."
            if finding.problem and finding.fatal:
                raise InputError(f"{row.place}: {message}")
            if finding.problem:
                say(f"Warning: {message}")
