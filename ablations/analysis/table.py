"""A study's results with every verdict: the one source of the numbers in every format."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from ablations.analysis import flags, published
from ablations.analysis.across import Across, across
from ablations.analysis.averages import Breakdown, Judged, break_down, judge_columns
from ablations.analysis.effects import Effect, effects_of
from ablations.analysis.lengths import LengthBin
from ablations.analysis.measurements import Measurements
from ablations.analysis.samples import SampledColumn, SampledStudy, sample
from ablations.analysis.scaling import Scaling, scaling_of
from ablations.analysis.scores import JudgedScore
from ablations.analysis.warnings import column_warnings, merged, row_warnings
from ablations.records.margins import Margin
from ablations.records.plan import full_name
from ablations.records.results import Metric, RowResult, Status, StudyResults


@dataclass(frozen=True)
class JudgedRow:
    result: RowResult
    scores: Mapping[str, JudgedScore]
    flags: tuple[flags.Flag, ...]
    twin: str | None
    """The earlier variant whose runs this one shares."""
    by_length: Mapping[str, tuple[float | None, ...]]
    """Per metric, the mean score in each of the table's length bins."""

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def quoted(self) -> bool:
        """Only a published figure: we train nothing for this row."""
        return bool(self.result.paper) and not (self.result.runs or self.result.trials_diverged)

    @property
    def awaits_retry(self) -> bool:
        return any(run.awaits_retry for run in self.result.runs)

    def count(self, status: Status) -> int:
        return sum(run.status == status for run in self.result.runs)


@dataclass(frozen=True)
class JudgedColumn:
    metric: Metric
    margin: Margin | None
    signature: str | None
    examples: int | None
    """How many were resampled; None if the intervals cover seeds alone."""
    detectable: float | None
    """The median over variants."""
    rank_correlation: float | None
    ranked_rows: int
    groups: int | None = None
    """How many there are, if the examples were resampled in groups."""

    @property
    def name(self) -> str:
        return self.metric.name

    @property
    def rank_interval(self) -> tuple[float, float] | None:
        return published.rank_interval(self.rank_correlation, self.ranked_rows)


@dataclass(frozen=True)
class Table:
    results: StudyResults
    rows: tuple[JudgedRow, ...]
    columns: tuple[JudgedColumn, ...]
    length_bins: tuple[LengthBin, ...]
    warnings: tuple[str, ...]
    settings: Mapping[str, "Table"] = field(default_factory=dict)
    """With `across`, each setting's own table. `rows` are then all of theirs, with full names."""
    across: Mapping[str, Mapping[str, Across]] = field(default_factory=dict)
    """By a variant's own name, and by metric; but for the baseline."""
    picked: Sequence[str] = ()
    """The metrics that the user asked to see."""
    benchmarks: Mapping[str, "Table"] = field(default_factory=dict)
    breakdowns: Sequence[Breakdown] = ()
    """For each metric that has them, its benchmarks or settings side by side, and their Average."""
    effects: Sequence[Effect] = ()
    scaling: Scaling | None = None

    @property
    def title(self) -> str:
        return self.results.title or self.results.name

    @property
    def runs_to_go(self) -> int:
        return sum(row.count("pending") + row.count("running") for row in self.rows)

    @property
    def awaits_a_search(self) -> bool:
        """A variant has no runs while its hyperparameter search is unfinished."""
        return not all(x.result.runs or x.quoted or x.result.trials_diverged for x in self.rows)

    def scores(self, column: JudgedColumn) -> list[JudgedScore]:
        return [row.scores[column.name] for row in self.rows]

    def row(self, name: str) -> JudgedRow | None:
        return next((row for row in self.rows if row.name == name), None)


def build_table(results: StudyResults) -> Table:
    study = sample(results)
    return _table(study, judge_columns(study))


def _table(study: SampledStudy, judged: Judged) -> Table:
    table = (_side_by_side if study.settings else _one_setting)(study, judged)
    benchmarks = {name: _table(own, judged) for name, own in study.benchmarks.items()}
    breakdowns = break_down(study, judged)
    warnings = [
        *table.warnings,
        *merged(
            {
                name: [x for x in own.warnings if x not in table.warnings]
                for name, own in benchmarks.items()
            }
        ),
        *(warning for breakdown in breakdowns for warning in breakdown.warnings),
    ]
    return replace(
        table,
        warnings=tuple(dict.fromkeys(warnings)),
        benchmarks=benchmarks,
        breakdowns=breakdowns,
        effects=effects_of(study),
        scaling=scaling_of(study),
    )


def _one_setting(study: SampledStudy, judged: Judged) -> Table:
    results = study.results
    names = [row.name for row in results.rows]
    against = [names.index(row.against) if row.against else 0 for row in results.rows]
    scores = {
        name: _beside_paper(x.metric, results.rows, against, [*judged[x].values()], x.margin)
        for name, x in study.columns.items()
    }
    rows = tuple(
        JudgedRow(
            result=row,
            scores={name: column[i] for name, column in scores.items()},
            flags=tuple(flags.row_flags(row, results.rows[against[i]], results.metrics)),
            twin=None if original == i else names[original],
            by_length=_by_length({name: x.cells[original] for name, x in study.columns.items()}),
        )
        for i, (row, original) in enumerate(zip(results.rows, study.originals, strict=True))
    )
    warnings = [
        *results.warnings,
        *(warning for column in study.columns.values() for warning in column_warnings(column)),
        *row_warnings(rows, results),
        *flags.mixed_environments(results.rows),
    ]
    columns = tuple(_column(x, scores[name]) for name, x in study.columns.items())
    return Table(results, rows, columns, study.length_bins, tuple(dict.fromkeys(warnings)))


def _column(column: SampledColumn, scores: Sequence[JudgedScore]) -> JudgedColumn:
    tests = dict(zip(column.pairs, scores, strict=True)).values()
    sizes = [score.detectable for score in tests if score.detectable is not None]
    examples = column.examples
    return JudgedColumn(
        column.metric,
        column.margin,
        column.results.signatures.get(column.metric.name),
        examples.size if examples else None,
        median(sizes) if sizes else None,
        *published.rank_correlation(scores),
        groups=examples.groups if examples and examples.groups else None,
    )


def _side_by_side(study: SampledStudy, judged: Judged) -> Table:
    results = study.results
    tables = {name: _table(own, judged) for name, own in study.settings.items()}
    rows = [
        # Settings may have other sentences, so their scores by length share no figure.
        replace(row, result=result, twin=row.twin and full_name(row.twin, name), by_length={})
        for (name, row), result in zip(
            ((name, row) for name, table in tables.items() for row in table.rows),
            results.rows,
            strict=True,
        )
    ]
    names = [row.name for table in tables.values() for row in table.rows[1:] if not row.quoted]
    found = {
        name: {
            metric.name: across(
                [x.scores[metric.name] if (x := t.row(name)) else None for t in tables.values()]
            )
            for metric in results.metrics
        }
        for name in dict.fromkeys(names)
    }
    columns = [
        replace(
            same[0],
            signature="; ".join(dict.fromkeys(x.signature for x in same if x.signature)) or None,
            detectable=max((x.detectable for x in same if x.detectable), default=None),
            rank_correlation=None,
        )
        for same in zip(*(table.columns for table in tables.values()), strict=True)
    ]
    warnings = (*results.warnings, *merged({name: x.warnings for name, x in tables.items()}))
    return Table(results, tuple(rows), tuple(columns), (), warnings, tables, found)


def _beside_paper(
    metric: Metric,
    rows: Sequence[RowResult],
    against: Sequence[int],
    scores: Sequence[JudgedScore],
    margin: Margin | None,
) -> list[JudgedScore]:
    beside = []
    for i, (row, j) in enumerate(zip(rows, against, strict=True)):
        paper, theirs, ours = row.paper.get(metric.name), rows[j].paper.get(metric.name), scores[j]
        score = replace(scores[i], paper=paper)
        if i and row.runs and paper is not None and theirs is not None:
            delta = paper - theirs
            if margin and margin.relative and theirs and ours.mean:
                delta *= abs(ours.mean / theirs)
            score = replace(score, paper_delta=delta)
            score = replace(score, agreement=published.agreement(metric, score))
        beside.append(score)
    return beside


def _by_length(row: Mapping[str, Measurements]) -> dict[str, tuple[float | None, ...]]:
    return {
        name: tuple(float(x) if math.isfinite(x) else None for x in np.mean(cell.by_length, axis=0))
        for name, cell in row.items()
        if cell.by_length
    }
