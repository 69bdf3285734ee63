"""Runs from any source as a study's results, with a column for each setting or benchmark."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ablations.compare.options import Layout, with_base
from ablations.compare.variants import ListedRun, group_runs, variant_rows
from ablations.planning.results import combined
from ablations.records.results import Noise, StudyResults
from lightning_modules.errors import InputError


def with_runs(
    study: StudyResults,
    runs: Sequence[ListedRun],
    layout: Layout,
    base: str | None,
    are_benchmarks: bool = False,
) -> StudyResults:
    """Fills in `study`, which has no rows yet. Every column has a row for every variant."""
    if study.average and not layout.across and len(study.metrics) == 1:
        raise InputError("--average needs several columns: repeat --metric, or add --across.")
    variants = with_base(replace(study, rows=variant_rows(runs, layout.by)), base).rows
    listed: dict[str, list[ListedRun]] = defaultdict(list)
    for run in runs:
        listed[run.column].append(run)
    columns = {}
    for column, own in listed.items():
        kept, repeats = group_runs(own, layout.by, layout.pool)
        rows = [replace(row, runs=kept.get(row.name, [])) for row in variants]
        columns[column] = replace(study, rows=rows, warnings=[*study.warnings, *repeats])

    unit: Noise = "seeds"
    if all(len(row.runs) <= 1 for own in columns.values() for row in own.rows):
        is_averaged = study.average or len(columns) > 1
        unit = "examples" if layout.example else "settings" if is_averaged else "seeds"
    if not layout.across:
        return replace(columns[""], unit=unit)
    if are_benchmarks:
        return replace(_with_benchmarks(study, columns), unit=unit, average=False)
    settings = combined({name: replace(own, average=False) for name, own in columns.items()})
    return replace(settings, unit=unit, average=len(columns) > 1)


def _with_benchmarks(study: StudyResults, columns: Mapping[str, StudyResults]) -> StudyResults:
    trained = []
    for same in zip(*(own.rows for own in columns.values()), strict=True):
        runs = {run.id: replace(run, metrics={}, counts=dict) for row in same for run in row.runs}
        trained.append(replace(same[0], runs=list(runs.values())))

    def with_all_runs(own: StudyResults) -> StudyResults:
        scored = {run.id: run for row in own.rows for run in row.runs}
        metrics = [x for x in own.metrics if any(x.name in r.metrics for r in scored.values())]
        rows = [replace(row, runs=[scored.get(x.id, x) for x in row.runs]) for row in trained]
        return replace(own, metrics=metrics or own.metrics, rows=rows, average=False)

    benchmarks = {name: with_all_runs(own) for name, own in columns.items()}
    return replace(study, metrics=(), rows=trained, benchmarks=benchmarks)
