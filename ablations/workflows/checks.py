"""`check`: quick tests of each variant's model. With plug-ins, `run` makes them first."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing

from ablations.execution.jobs import Check
from ablations.execution.process import WorkerProcess
from ablations.planning.planner import sameness
from ablations.records.plan import Plan
from ablations.report.sheets import Sheet, panel_of
from ablations.store.store import Store
from ablations.study.loader import Study
from ablations.study.variants import Row, base_of, expand_rows
from ablations.tasks.abilities import DIFFERS, Checks, Finding
from lightning_modules.errors import InputError


def check_rows(
    study: Study, rows: Sequence[Row], checked: Sequence[Row]
) -> Iterator[tuple[Row, list[Finding]]]:
    worker = None
    with ExitStack() as stack:
        for row in checked:
            base = base_of(rows, row)
            if worker is None or not worker.is_alive:
                worker = stack.enter_context(closing(WorkerProcess(threads=1)))
            against = None if row is base else base.config
            outcome = worker.run(
                Check(
                    task=study.task.name, goals=study.file.metrics, config=row.config, base=against
                )
            )
            # A crash gives no wrong number: the variant's runs will fail, and the others go on.
            crash = [Finding("survives", outcome.cause, fatal=False)]
            findings = outcome.findings if outcome.status == "done" else crash
            if row.config == against:
                twin = Finding(DIFFERS, "it has the baseline's settings", fatal=False)
                findings = [*(x for x in findings if x.check != twin.check), twin]
            yield row, findings


def require_sound_plugins(
    study: Study, rows: Sequence[Row], plan: Plan, store: Store, say: Callable[[str], None]
) -> None:
    if not isinstance(study.task, Checks):
        return
    unfinished = [
        row
        for row, planned in zip(rows, plan.rows, strict=True)
        if planned.setup.plugins
        and not (planned.runs and all(store.folder(run).record() for run in planned.runs))
    ]
    for row, findings in list(check_rows(study, rows, unfinished)):
        for finding in findings:
            message = (
                f"the variant '{row.name}' fails the check '{finding.check}': {finding.problem}."
            )
            if finding.problem and finding.fatal:
                raise InputError(f"{row.place}: {message}")
            if finding.problem:
                say(f"Warning: {message}")
            if finding.problem and finding.check == DIFFERS:
                planned = plan.rows[rows.index(row)]
                store.answer(sameness(planned.setup, plan.base_of(planned).setup), lambda: True)


def check_study(study: Study) -> Sheet:
    rows = expand_rows(study)
    found = {row.name: findings for row, findings in check_rows(study, rows, rows)}
    records = [{"row": name, **vars(x)} for name, findings in found.items() for x in findings]
    lines = [
        {"row": name}
        | {x.check: ("FAILS" if x.fatal else "warning") if x.problem else "ok" for x in findings}
        for name, findings in found.items()
    ]
    notes = [f"'{x['row']}', {x['check']}: {x['problem']}." for x in records if x["problem"]]
    passed = not any(x["problem"] and x["fatal"] for x in records)
    scope = (
        "no variant would give wrong numbers"
        if passed
        else "some variants would give wrong numbers"
    )
    data = {"study": study.name, "passed": passed, "checks": records}
    return Sheet(study.name, scope, [panel_of("", lines)], notes, data, records)
