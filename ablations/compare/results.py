"""Runs from any source as a study's results, with a column for each setting or benchmark."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ablations.compare.options import Layout, with_base
from ablations.compare.variants import ListedRun, group_runs, variant_rows
from ablations.planning.results import combined
from ablations.records.results import Noise, RowResult, StudyResults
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
    columns, warnings = {}, list(study.warnings)
    for column, own in listed.items():
        kept, repeats = group_runs(own, layout.by, layout.pool)
        columns[column] = [replace(row, runs=kept.get(row.name, [])) for row in variants]
        warnings += [f"{column}: {x}" if column else x for x in repeats]

    unit: Noise = "seeds"
    if all(len(row.runs) <= 1 for rows in columns.values() for row in rows):
        is_averaged = study.average or len(columns) > 1
        unit = "examples" if layout.example else "settings" if is_averaged else "seeds"
    study = replace(
        study, unit=unit, warnings=warnings, average=study.average and not layout.across
    )
    if not layout.across:
        return replace(study, rows=columns[""])
    if are_benchmarks:
        return _with_benchmarks(study, columns)
    settings = combined({name: replace(study, rows=rows) for name, rows in columns.items()})
    return replace(settings, average=len(columns) > 1)


def _with_benchmarks(
    study: StudyResults, columns: Mapping[str, Sequence[RowResult]]
) -> StudyResults:
    trained = []
    for same in zip(*columns.values(), strict=True):
        runs = {run.id: replace(run, metrics={}, counts=dict) for row in same for run in row.runs}
        trained.append(replace(same[0], runs=list(runs.values())))

    def on_benchmark(rows: Sequence[RowResult]) -> StudyResults:
        scored = {run.id: run for row in rows for run in row.runs}
        metrics = [x for x in study.metrics if any(x.name in r.metrics for r in scored.values())]
        padded = [replace(row, runs=[scored.get(x.id, x) for x in row.runs]) for row in trained]
        return replace(study, metrics=metrics or study.metrics, rows=padded, warnings=())

    benchmarks = {name: on_benchmark(rows) for name, rows in columns.items()}
    return replace(study, metrics=(), rows=trained, benchmarks=benchmarks)
