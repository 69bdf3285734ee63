"""From a plan and its run folders to the results that the analysis reads."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from ablations.analysis.flags import some_names
from ablations.planning.repairs import defect_warnings
from ablations.planning.repeats import on_older_data
from ablations.records.plan import Plan, PlannedRow, Run, full_name
from ablations.records.results import Metric, RowResult, RunResult, StudyResults
from ablations.redaction import without_secrets
from ablations.store.folders import CLOCK_KEYS, Point, RunRecord, TrainingFolder
from ablations.store.store import Store
from ablations.tasks.abilities import (
    Describes,
    FinishedVariant,
    MayIgnoreSeeds,
    Reviews,
    ScoresText,
)
from ablations.tasks.environment import SHARED
from ablations.tasks.registry import from_counts, task_of
from ablations.tasks.reported_scores import COMPUTED, OVERRULED
from lightning_modules.errors import InputError

TIMED = ("seconds", "tokens_per_second")


def curves(folder: TrainingFolder) -> list[Point]:
    return [{k: x for k, x in point.items() if k not in CLOCK_KEYS} for point in folder.history()]


def split_metrics(record: RunRecord, split: str) -> dict[str, float]:
    if split not in record.splits:
        return {}
    metrics = {**record.splits[split].metrics, **record.costs, "seconds": record.seconds}
    if SHARED.items() <= record.environment.items():  # its time says nothing about its variant
        return {name: x for name, x in metrics.items() if name not in TIMED}
    return metrics


def _run_result(
    store: Store, run: Run, record: RunRecord | None, split: str, failure: str | None
) -> RunResult:
    folder = store.folder(run)
    result = partial(
        RunResult,
        id=run.id,
        seed=run.seed,
        training_id=run.training_id,
        folder=run.folder,
        history=partial(curves, folder.training),
    )
    if record is None:
        status = "failed" if failure else folder.unfinished_status()
        return result(
            status=status, error=(failure or folder.failure()) if status == "failed" else None
        )
    if record.status != "finished":
        return result(status="diverged", error=record.cause, environment=record.environment)
    return result(
        status="finished",
        metrics=split_metrics(record, split),
        environment=record.environment,
        tokenizer=record.tokenizer,
        signatures=record.splits[split].signatures if split in record.splits else {},
        trivial=record.splits[split].trivial if split in record.splits else {},
        counts=partial(folder.counts, split),
        outputs=partial(folder.outputs, split),
    )


def _trials_diverged(store: Store, row: PlannedRow) -> bool:
    trials = () if row.runs else row.trials
    records = [store.folder(trial.run).record() for trial in trials if trial.run]
    return bool(records) and all(x is not None and x.status == "diverged" for x in records)


def _finished_rows(
    store: Store, plan: Plan, rows: Sequence[RowResult]
) -> Iterator[FinishedVariant]:
    for planned, row in zip(plan.rows, rows, strict=False):
        pairs = zip(planned.runs, row.runs, strict=True)
        done = [store.folder(run) for run, result in pairs if result.status == "finished"]
        yield FinishedVariant(planned.name, planned.setup, done)


def read_results(
    store: Store, plan: Plan, split: str | None = None, failures: Mapping[str, str] = {}
) -> StudyResults:
    """`failures` are causes by run id, for when a full disk kept them out of the folders."""
    plan = without_secrets(plan)
    warnings = [*plan.warnings, *defect_warnings(store, plan)]
    plan = plan.model_copy(update={"warnings": warnings})
    parts = plan.by_setting().items()
    results = combined({name: read_setting(store, own, split, failures) for name, own in parts})
    return replace(results, notes=plan.notes, average=plan.average) if results.settings else results


def combined(settings: Mapping[str | None, StudyResults]) -> StudyResults:
    if None in settings:
        return settings[None]
    rows = [
        replace(row, name=full_name(row.name, name), setting=name)
        for name, own in settings.items()
        for row in own.rows
    ]
    named = {
        str(name): replace(x, title=f"{x.title}, {name}", average=False)
        for name, x in settings.items()
    }
    first = next(iter(settings.values()))
    return replace(first, rows=rows, settings=named, benchmarks={}, warnings=(), grid={})


def read_setting(
    store: Store, plan: Plan, split: str | None = None, failures: Mapping[str, str] = {}
) -> StudyResults:
    base, split = plan.rows[0], split or plan.split
    split = split if split in base.setup.splits else split.lower()
    if split not in base.setup.splits:
        raise InputError(f"{plan.title} has no {split} split.")
    warnings, notes = list(plan.warnings), list(plan.notes)
    stored = {run.id: store.folder(run).record() for _, run in plan.table_runs()}
    if outdated := on_older_data(store, plan, stored):
        warnings.append(
            f"Some runs read another {min(outdated.values())} than later ones, so they are left "
            "out. `ablate run` repeats them."
        )
    records = {name: x for name, x in stored.items() if x and name not in outdated}
    results = _read_set(store, plan, split, records, failures)
    benchmarks = {
        name: _as_benchmark(_read_set(store, plan, name, records, failures))
        for name in plan.benchmarks
    }
    warnings += dict.fromkeys(x for own in (results, *benchmarks.values()) for x in own.warnings)
    task = task_of(base.setup)
    if isinstance(task, Reviews):
        warnings += task.review(list(_finished_rows(store, plan, results.rows)), split)
    unseeded = [row.name for row in results.rows if row.ignores_its_seed]
    if unseeded and isinstance(task, MayIgnoreSeeds):
        warnings.append(
            f"Every seed gives the same scores in {some_names(unseeded)}: the program seems to "
            f"ignore its seed. {task.seed_advice(base.setup)}"
        )
    if (plan.claims or base.paper) and isinstance(task, Describes):
        notes.append(f"The baseline is {task.describe(base.setup)}.")
    elsewhere = {x for own in benchmarks.values() for x in _measured(own)} - _measured(results)
    metrics = [x for x in results.metrics if x.name not in elsewhere]
    if elsewhere and all(x.cost for x in metrics):
        results, metrics = replace(results, split=None), []
    return replace(
        results,
        metrics=metrics,
        benchmarks={name: replace(own, warnings=()) for name, own in benchmarks.items()},
        warnings=warnings,
        notes=notes,
        pointer=plan.pointer,
    )


def _measured(results: StudyResults) -> set[str]:
    found = {name for row in results.rows for run in row.runs for name in run.metrics}
    return {x.name for x in results.metrics if x.name in found and not x.cost}


def _as_benchmark(results: StudyResults) -> StudyResults:
    """Only its runs show which metrics a user's code reports on it."""
    measured = _measured(results) or {x.name for x in results.metrics if not x.cost}
    return replace(
        results,
        title=f"{results.title}, {results.split}",
        metrics=[x for x in results.metrics if x.name in measured],
        rows=[replace(row, paper={}) for row in results.rows],
    )


def _computed_alike(
    records: Mapping[str, RunRecord], split: str
) -> tuple[Mapping[str, RunRecord], list[str]]:
    """Where the code's own value of a metric is not ours, no table may hold some of each."""
    scored = {name: x.splits[split] for name, x in records.items() if split in x.splits}
    overruled = {m for x in scored.values() for m, how in x.signatures.items() if how == OVERRULED}
    records, warnings = dict(records), []
    for metric in sorted(overruled):
        warning = f"{metric} is computed from the predictions, and is not what the code reported."
        warnings.append(warning)
        for name, own in scored.items():
            if metric in own.metrics and metric not in own.signatures:
                rest = {other: x for other, x in own.metrics.items() if other != metric}
                scored[name] = own.model_copy(update={"metrics": rest})
                records[name] = records[name].model_copy(update={"splits": {split: scored[name]}})
                warnings[-1] = f"{warning} So runs that kept no predictions have no {metric}."
    return records, warnings


def _are_all_equal(records: Sequence[RunRecord | None]) -> bool:
    """On every evaluation set, and for every example whose value was kept."""
    scored = [(x.splits, x.files) for x in records if x and x.splits]
    return len(scored) > 1 and all(x == scored[0] for x in scored)


def _read_set(
    store: Store,
    plan: Plan,
    split: str,
    stored: Mapping[str, RunRecord],
    failures: Mapping[str, str],
) -> StudyResults:
    """The runs on one evaluation set."""
    base, rows, signatures = plan.rows[0], [], dict[str, str]()
    (stored, warnings), task = _computed_alike(stored, split), task_of(base.setup)
    for row in plan.rows:
        records = [stored.get(run.id) for run in row.runs]
        done = [record for record in records if record and record.parameters is not None]
        for scored in (record.splits[split] for record in done if split in record.splits):
            for name, signature in scored.signatures.items():
                is_ours = signature in (COMPUTED, OVERRULED)
                if not is_ours and signatures.setdefault(name, signature) != signature:
                    warnings.append(f"'{row.name}' has another {name} signature: {signature}")
        rows.append(
            RowResult(
                name=row.name,
                runs=[
                    _run_result(store, run, record, split, failures.get(run.id))
                    for run, record in zip(row.runs, records, strict=True)
                ],
                changes=row.changes,
                parameters=done[0].parameters if done else None,
                flops=done[0].flops if done else None,
                tuned=row.tuned,
                importances=row.importances,
                paper=row.paper,
                group=row.group,
                sentences=row.setup.evaluation_identity.get("data", {}).get(split),
                cell=None if row.cell is None else tuple(row.cell),
                computes_the_base=row.computes_the_base,
                against=row.against,
                parts=row.parts,
                trials_diverged=_trials_diverged(store, row),
                ignores_its_seed=isinstance(task, MayIgnoreSeeds) and _are_all_equal(records),
            )
        )
    rows += [
        RowResult(name, [], paper=figures, group="quoted") for name, figures in plan.quoted.items()
    ]
    of_text = task if isinstance(task, ScoresText) else None
    texts = cache(lambda: of_text.texts(base.setup, store.cache, split) if of_text else [])
    return StudyResults(
        name=plan.name,
        title=plan.title,
        split=split,
        metrics=[
            Metric(
                **m.model_dump(exclude={"curve", "per_token", "needs_a_benchmark"}),
                from_counts=from_counts(base.setup, m),
            )
            for m in plan.metrics
        ],
        rows=rows,
        margins=plan.margins,
        signatures=signatures,
        grid=plan.grid,
        warnings=warnings,
        examples=of_text.examples if of_text else "examples",
        looks=plan.looks,
        settle=plan.settle,
        command=plan.command,
        study_text=plan.study_text,
        base_config=base.setup.config,
        sources=lambda: [source for source, _ in texts()],
        references=lambda: [reference for _, reference in texts()],
    )
