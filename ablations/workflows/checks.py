"""`check`: quick tests of each variant's model. With plug-ins, `run` makes them first."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from ablations.execution.jobs import Check
from ablations.execution.process import WorkerProcess
from ablations.planning.planner import sameness
from ablations.records.plan import Plan
from ablations.records.results import VALIDATION
from ablations.report.numbers import duration
from ablations.report.sheets import Sheet, panel_of
from ablations.store.store import Store
from ablations.study.loader import Study
from ablations.study.variants import Row, base_of, expand_rows
from ablations.tasks.abilities import DIFFERS, Checks, ExplainsRuns, Finding
from ablations.workflows.baseline_run import run_baseline
from lightning_modules.errors import InputError

_LONGEST_SOURCE = 50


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


def check_study(study: Study, store: Store, gpus: float | None = None) -> Sheet:
    rows = expand_rows(study)
    found = {row.name: findings for row, findings in check_rows(study, rows, rows)}
    tried = None
    is_sound = not any(x.problem and x.fatal for findings in found.values() for x in findings)
    if isinstance(study.task, ExplainsRuns) and is_sound:
        tried = run_baseline(study, study.task, store, gpus)
        found[tried["row"]] = [*found[tried["row"]], Finding("first run", tried["problem"])]
    records = [{"row": name, **vars(x)} for name, findings in found.items() for x in findings]
    lines = [
        {"variant": name}
        | {x.check: ("FAILS" if x.fatal else "warning") if x.problem else "ok" for x in findings}
        for name, findings in found.items()
    ]
    notes = [
        f"'{x['row']}', {x['check']}: {x['problem']}.".replace("?.", "?")
        for x in records
        if x["problem"]
    ]
    passed = not any(x["problem"] and x["fatal"] for x in records)
    scope = f"{'no variant' if passed else 'some variants'} would give wrong numbers"
    data, panels = {"study": study.name, "passed": passed, "checks": records}, [panel_of("", lines)]
    if isinstance(study.task, ExplainsRuns):
        scope, data["baseline"] = "it is ready to run" if passed else "it is not ready", tried
    if tried and tried["scores"]:
        title = f"The baseline with seed {tried['seed']}, in {duration(tried['seconds'])}"
        panels.append(panel_of(title, list(map(_score_line, tried["scores"])), ["read from"]))
    return Sheet(study.name, scope, panels, notes, data, records)


def _score_line(score: Mapping[str, Any]) -> dict[str, str]:
    name = score["metric"] + ("" if score["set"] == VALIDATION else f" on {score['set']}")
    source = score["source"]
    if len(source) > _LONGEST_SOURCE:
        source = f"{source[:9]}…{source[10 - _LONGEST_SOURCE :]}"
    return {"metric": name, "score": f"{score['score']:.8g}", "read from": source}
