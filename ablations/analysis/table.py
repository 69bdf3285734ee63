"""A study's results with every verdict: the one source of the numbers in every format."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from ablations.analysis import flags, published
from ablations.analysis.lengths import LengthBin
from ablations.analysis.measurements import Measurements, finished, measure
from ablations.analysis.verdicts import Reason, Score, Seeds, judge
from ablations.records.results import Metric, RowResult, Status, StudyResults


@dataclass(frozen=True)
class Row:
    result: RowResult
    scores: Mapping[str, Score]
    flags: tuple[flags.Flag, ...]
    twin: str | None
    """The earlier row whose runs this one shares."""
    by_length: Mapping[str, tuple[float | None, ...]]
    """Per metric, the mean score in each of the table's length bins."""

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def quoted(self) -> bool:
        """Only a published figure: we train nothing for this row."""
        return not self.result.runs and bool(self.result.paper)

    def count(self, status: Status) -> int:
        return sum(run.status == status for run in self.result.runs)


@dataclass(frozen=True)
class Column:
    metric: Metric
    margin: float | None
    signature: str | None
    sentences: int | None
    """How many were resampled; None if the intervals cover seeds alone."""
    detectable: float | None
    """The median over rows."""
    rank_correlation: float | None
    ranked_rows: int

    @property
    def name(self) -> str:
        return self.metric.name


@dataclass(frozen=True)
class Table:
    results: StudyResults
    rows: tuple[Row, ...]
    columns: tuple[Column, ...]
    length_bins: tuple[LengthBin, ...]
    warnings: tuple[str, ...]

    @property
    def title(self) -> str:
        return self.results.title or self.results.name


def build_table(results: StudyResults) -> Table:
    # Rows that share their runs are one piece of evidence, and one test.
    originals = _originals(results.rows)
    distinct = {i: results.rows[i] for i in dict.fromkeys(originals)}
    per_row, bins = measure(list(distinct.values()), results.metrics)
    measured = dict(zip(distinct, per_row, strict=True))

    columns, warnings = [], list(results.warnings)
    scores: dict[str, list[Score]] = {}
    for metric in results.metrics:
        margin = results.margins.get(metric.name)
        cells = [row[metric.name] for row in per_row]
        seeds, sentences = _seeds(metric, list(distinct.values()), cells)
        judged = dict(zip(distinct, judge(metric, seeds, margin, sentences or 0), strict=True))
        column = [
            _as_twin(judged[0]) if i and not o else judged[o] for i, o in enumerate(originals)
        ]
        scores[metric.name] = column = _beside_paper(metric, results.rows, column, margin)
        sizes = [score.detectable for score in judged.values() if score.detectable is not None]
        columns.append(
            Column(
                metric,
                margin,
                results.signatures.get(metric.name),
                sentences,
                median(sizes) if sizes else None,
                *published.rank_correlation(column),
            )
        )
        warnings += _metric_warnings(metric, list(distinct.values()), cells, sentences)

    rows = tuple(
        Row(
            result=row,
            scores={name: column[i] for name, column in scores.items()},
            flags=tuple(flags.row_flags(row, results.rows[0], results.metrics)),
            twin=None if original == i else results.rows[original].name,
            by_length=_by_length(measured[original]),
        )
        for i, (row, original) in enumerate(zip(results.rows, originals, strict=True))
    )
    warnings += _row_warnings(rows, results.metrics)
    warnings += flags.mixed_environments(results.rows)
    return Table(results, rows, tuple(columns), bins, tuple(dict.fromkeys(warnings)))


def _originals(rows: Sequence[RowResult]) -> list[int]:
    """For each row, the first one with the same runs."""
    first: dict[frozenset[str], int] = {}
    originals = []
    for i, row in enumerate(rows):
        ids = frozenset(run.id for run in row.runs)
        # Runs that wait for a search have no id yet.
        originals.append(first.setdefault(ids, i) if ids and all(ids) else i)
    return originals


def _shared_sentences(cells: Sequence[Measurements]) -> int | None:
    """The size of the test set, if every run can be resampled on it."""
    sizes = set().union(*(cell.sentences for cell in cells))
    complete = all(len(cell.resampled) == len(cell.scores) for cell in cells)
    return sizes.pop() if complete and len(sizes) == 1 else None


def _seeds(
    metric: Metric, rows: Sequence[RowResult], cells: Sequence[Measurements]
) -> tuple[list[Seeds], int | None]:
    """What each row brings to the test, and the number of sentences that were resampled."""

    def mismatch(row: RowResult, cell: Measurements) -> Reason | None:
        recounted = cell.sentences and cells[0].sentences and cell.sentences != cells[0].sentences
        if cell.scores and (recounted or row.sentences != rows[0].sentences):
            return "other sentences"
        if flags.depends_on_tokenizer(metric) and flags.other_tokenizer(row, rows[0]):
            return "other tokenizer"
        return None

    mismatches = list(map(mismatch, rows, cells))
    sentences = _shared_sentences([c for c, m in zip(cells, mismatches, strict=True) if not m])
    seeds = [
        Seeds(
            scores=np.array(cell.scores, dtype=np.float64),
            resampled=np.array(cell.resampled) if sentences else None,
            unstable=cell.not_finite > 0 or any(run.status == "diverged" for run in row.runs),
            mismatch=reason,
            same=not metric.cost and _is_the_base(row, rows[0], metric),
        )
        for row, cell, reason in zip(rows, cells, mismatches, strict=True)
    ]
    return seeds, sentences


def _is_the_base(row: RowResult, base: RowResult, metric: Metric) -> bool:
    """A metric that no seed moves, such as a BLEU of 0, shows no sameness."""
    ours, theirs = ({x.seed: x.metrics.get(metric.name) for x in finished(r)} for r in (row, base))
    shared = {seed: x for seed, x in ours.items() if seed is not None and seed in theirs}
    equal = len(set(shared.values())) > 1 and shared.items() <= theirs.items()
    return equal or row.computes_the_base


def _as_twin(base: Score) -> Score:
    delta = None if base.mean is None else 0.0
    if base.survivors:
        return replace(base, delta=delta, verdict="unstable")
    return replace(base, delta=delta, reason="same as base")


def _beside_paper(
    metric: Metric, rows: Sequence[RowResult], scores: Sequence[Score], margin: float | None
) -> list[Score]:
    base = rows[0].paper.get(metric.name)
    beside = []
    for i, (row, score) in enumerate(zip(rows, scores, strict=True)):
        paper, agreement = row.paper.get(metric.name), None
        if i and row.runs and paper is not None and base is not None:
            agreement = published.agreement(metric, score, paper - base, margin)
        beside.append(replace(score, paper=paper, agreement=agreement))
    return beside


def _by_length(row: Mapping[str, Measurements]) -> dict[str, tuple[float | None, ...]]:
    return {
        name: tuple(float(x) if math.isfinite(x) else None for x in np.mean(cell.by_length, axis=0))
        for name, cell in row.items()
        if cell.by_length
    }


def _metric_warnings(
    metric: Metric, rows: Sequence[RowResult], cells: Sequence[Measurements], sentences: int | None
) -> Iterator[str]:
    named = [(row.name, cell) for row, cell in zip(rows, cells, strict=True)]
    if sentences is None and any(cell.sentences for cell in cells):
        yield (
            f"The runs' {metric.label} cannot all be recomputed on the same sentences, so its "
            "intervals cover seeds alone and may be too narrow."
        )
    if names := [name for name, cell in named if cell.not_finite]:
        yield f"{metric.label} is not finite in a run of {flags.some_names(names)}: unstable."
    if names := [name for name, cell in named if cell.missing and cell.scores]:
        yield f"Some finished runs of {flags.some_names(names)} have no {metric.label}."


def _row_warnings(rows: Sequence[Row], metrics: Sequence[Metric]) -> Iterator[str]:
    def flagged(kind: str) -> list[str]:
        return [row.name for row in rows if any(flag.kind == kind for flag in row.flags)]

    def with_seeds(n: int) -> list[str]:
        return [
            row.name
            for row in rows
            if any(score.n == n and not score.survivors for score in row.scores.values())
        ]

    if names := flagged("learned nothing"):
        yield f"Runs of {flags.some_names(names)} learned nothing beyond word frequencies."
    if (names := flagged("tokenizer")) and any(map(flags.depends_on_tokenizer, metrics)):
        yield (
            "Perplexities from different tokenizers cannot be compared, so there is no verdict "
            f"on perplexity for {flags.some_names(names)}."
        )
    if len(rows) == 1:
        return
    if any(score.survivors for score in rows[0].scores.values()):
        yield "The base is unstable, so no row gets an interval."
    if names := with_seeds(1):
        yield f"One seed gives no verdict: {flags.some_names(names)}."
    if names := with_seeds(2):
        yield f"Two seeds say little about the noise; use three or more: {flags.some_names(names)}."
    for metric in metrics:
        names = [row.name for row in rows if row.scores[metric.name].reason == "no variation"]
        if names and not metric.extra:
            yield (
                f"The seed changes nothing in {metric.label}, so there is no verdict for "
                f"{flags.some_names(names)}."
            )
