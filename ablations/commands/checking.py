"""`check`: quick tests of each row's model, which `run` makes first where there are plug-ins."""

from collections.abc import Callable, Sequence

from ablations.plan import Plan
from ablations.report.sheets import Sheet, panel_of
from ablations.store.store import Store
from ablations.study.loading import Study
from ablations.study.rows import Row, expand_rows
from ablations.tasks.interface import Finding
from lightning_modules.errors import InputError


def check_row(study: Study, rows: Sequence[Row], row: Row) -> list[Finding]:
    findings = study.task.check(row.config, None if row is rows[0] else rows[0].config)
    if row is not rows[0] and row.config == rows[0].config:
        twin = Finding("differs from base", "it has the base's settings", fatal=False)
        findings = [*(x for x in findings if x.check != twin.check), twin]
    return findings


def require_sound_plugins(
    study: Study, rows: Sequence[Row], plan: Plan, store: Store, say: Callable[[str], None]
) -> None:
    for row, planned in zip(rows, plan.rows, strict=True):
        is_done = planned.runs and all(store.folder(run).record() for run in planned.runs)
        if is_done or not planned.setup.plugins:
            continue
        for finding in check_row(study, rows, row):
            message = f"the row '{row.name}' fails the check '{finding.check}': {finding.problem}."
            if finding.problem and finding.fatal:
                raise InputError(f"{row.place}: {message}")
            if finding.problem:
                say(f"Warning: {message}")


def check_study(study: Study) -> Sheet:
    rows = expand_rows(study)
    found = {row.name: check_row(study, rows, row) for row in rows}
    records = [{"row": name, **vars(x)} for name, findings in found.items() for x in findings]
    lines = [
        {"row": name}
        | {x.check: ("FAILS" if x.fatal else "warning") if x.problem else "ok" for x in findings}
        for name, findings in found.items()
    ]
    notes = [f"'{x['row']}', {x['check']}: {x['problem']}." for x in records if x["problem"]]
    passed = not any(x["problem"] and x["fatal"] for x in records)
    scope = "every row is fit to train" if passed else "some rows would give wrong numbers"
    data = {"study": study.name, "passed": passed, "checks": records}
    return Sheet(study.name, scope, [panel_of("", lines)], notes, data, records)
