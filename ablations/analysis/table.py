"""A study's results with every verdict: the one source of the numbers in every format."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

import numpy as np

from ablations.analysis import flags, published
from ablations.analysis.across import Across, across
from ablations.analysis.lengths import LengthBin
from ablations.analysis.measurements import Measurements, finished, measure
from ablations.analysis.scores import Contrast, JudgedScore, Reason, SeedScores
from ablations.analysis.verdicts import judge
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
        return not self.result.runs and bool(self.result.paper)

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

    @property
    def title(self) -> str:
        return self.results.title or self.results.name

    @property
    def runs_to_go(self) -> int:
        return sum(row.count("pending") + row.count("running") for row in self.rows)

    def scores(self, column: JudgedColumn) -> list[JudgedScore]:
        return [row.scores[column.name] for row in self.rows]

    def row(self, name: str) -> JudgedRow | None:
        return next((row for row in self.rows if row.name == name), None)


def build_table(results: StudyResults) -> Table:
    if results.settings:
        return _side_by_side(results)
    names = [row.name for row in results.rows]
    against = [names.index(row.against) if row.against else 0 for row in results.rows]
    # Variants that share their runs are one piece of evidence, and against one baseline, one test.
    originals = _originals(results.rows)
    distinct = {i: results.rows[i] for i in dict.fromkeys(originals)}
    per_row, bins = measure(list(distinct.values()), results.metrics)
    measured = dict(zip(distinct, per_row, strict=True))
    pairs = [(originals[i], originals[j]) for i, j in enumerate(against)]
    tests = list(dict.fromkeys((i, j) for i, j in pairs if i != j))

    columns, warnings = [], list(results.warnings)
    scores: dict[str, list[JudgedScore]] = {}
    for metric in results.metrics:
        written = results.margins.get(metric.name)
        margin = None if written is None else Margin.parse(written)
        cells = {i: row[metric.name] for i, row in measured.items()}
        seeds, contrasts, examples = _contrasts(metric, results, cells, tests)
        samples = {(i, results.evaluation_set): own for i, own in seeds.items()}
        verdicts = judge(metric, samples, contrasts, margin, results.looks)
        judged = dict(zip(tests, verdicts, strict=True))
        column = [JudgedScore().describing(seeds[0])]
        for i, j in pairs[1:]:
            column.append((_as_twin(seeds[i]) if i == j else judged[i, j]).describing(seeds[i]))
        scores[metric.name] = column = _beside_paper(metric, results.rows, against, column, margin)
        sizes = [score.detectable for score in verdicts if score.detectable is not None]
        columns.append(
            JudgedColumn(
                metric,
                margin,
                results.signatures.get(metric.name),
                examples,
                median(sizes) if sizes else None,
                *published.rank_correlation(column),
            )
        )
        warnings += _metric_warnings(metric, [*distinct.values()], [*cells.values()], examples)

    rows = tuple(
        JudgedRow(
            result=row,
            scores={name: column[i] for name, column in scores.items()},
            flags=tuple(flags.row_flags(row, results.rows[against[i]], results.metrics)),
            twin=None if original == i else names[original],
            by_length=_by_length(measured[original]),
        )
        for i, (row, original) in enumerate(zip(results.rows, originals, strict=True))
    )
    warnings += _row_warnings(rows, results.metrics)
    warnings += flags.mixed_environments(results.rows)
    return Table(results, rows, tuple(columns), bins, tuple(dict.fromkeys(warnings)))


def _side_by_side(results: StudyResults) -> Table:
    """Each setting is tested and corrected on its own."""
    tables = {name: build_table(own) for name, own in results.settings.items()}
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
    warnings = [
        warning if all(warning in x.warnings for x in tables.values()) else f"{name}: {warning}"
        for name, table in tables.items()
        for warning in table.warnings
    ]
    unique = tuple(dict.fromkeys(warnings))
    return Table(results, tuple(rows), tuple(columns), (), unique, tables, found)


def _originals(rows: Sequence[RowResult]) -> list[int]:
    """For each row, the first one with the same runs."""
    first: dict[frozenset[str], int] = {}
    originals = []
    for i, row in enumerate(rows):
        ids = frozenset(run.id for run in row.runs)
        # Runs that wait for a search have no id yet.
        originals.append(first.setdefault(ids, i) if ids and all(ids) else i)
    return originals


def _shared_examples(cells: Sequence[Measurements]) -> int | None:
    """The size of the test set, if every run can be resampled on it."""
    sizes = set().union(*(cell.examples for cell in cells))
    complete = all(len(cell.resampled) == len(cell.scores) for cell in cells)
    return sizes.pop() if complete and len(sizes) == 1 else None


def _contrasts(
    metric: Metric,
    results: StudyResults,
    cells: Mapping[int, Measurements],
    tests: Sequence[tuple[int, int]],
) -> tuple[dict[int, SeedScores], list[Contrast], int | None]:
    """Each variant's scores, each test's contrast, and how many examples were resampled."""
    rows = results.rows

    def has_other_examples(i: int) -> bool:
        ours, theirs = cells[i].examples, cells[0].examples
        differ = (ours and theirs and ours != theirs) or rows[i].sentences != rows[0].sentences
        return bool(cells[i].scores and differ)

    def mismatch(i: int, j: int) -> Reason | None:
        if has_other_examples(i) or has_other_examples(j):
            return "other sentences"
        if flags.depends_on_tokenizer(metric) and flags.other_tokenizer(rows[i], rows[j]):
            return "other tokenizer"
        if metric.cost and flags.other_hardware(rows[i], rows[j]):
            return "other hardware"
        return None

    compared = [0, *(k for test in tests if not mismatch(*test) for k in test)]
    examples = _shared_examples([cells[k] for k in compared])
    seeds = {
        i: SeedScores(
            scores=np.array(cell.scores, dtype=np.float64),
            resampled=np.array(cell.resampled) if examples and i in compared else None,
            examples=examples or 0,
            unstable=cell.not_finite > 0 or any(x.status == "diverged" for x in rows[i].runs),
            failed=any(run.awaits_retry for run in rows[i].runs),
            unbroken=cell.unbroken,
        )
        for i, cell in cells.items()
    }
    contrasts = [
        replace(
            Contrast.difference(i, j, results.evaluation_set),
            mismatch=mismatch(i, j),
            same=not metric.cost
            and (_equals(rows[i], rows[j], metric) or (rows[i].computes_the_base and not j)),
        )
        for i, j in tests
    ]
    return seeds, contrasts, examples


def _equals(row: RowResult, baseline: RowResult, metric: Metric) -> bool:
    """A metric that no seed moves, such as a BLEU of 0, shows no sameness."""
    ours, theirs = (
        {x.seed: x.metrics.get(metric.name) for x in finished(r)} for r in (row, baseline)
    )
    shared = {seed: x for seed, x in ours.items() if seed is not None and seed in theirs}
    return len(set(shared.values())) > 1 and shared.items() <= theirs.items()


def _as_twin(seeds: SeedScores) -> JudgedScore:
    delta = 0.0 if len(seeds.scores) else None
    if seeds.unstable:
        return JudgedScore(delta=delta, verdict="unstable")
    return JudgedScore(delta=delta, reason="same as base")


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


def _metric_warnings(
    metric: Metric, rows: Sequence[RowResult], cells: Sequence[Measurements], examples: int | None
) -> Iterator[str]:
    named = [(row.name, cell) for row, cell in zip(rows, cells, strict=True)]
    if examples is None and any(cell.examples for cell in cells):
        yield (
            f"The runs' {metric.label} cannot all be recomputed on the same examples, so its "
            "intervals cover seeds alone and may be too narrow."
        )
    if names := [name for name, cell in named if cell.not_finite]:
        yield f"{metric.label} is not finite in a run of {flags.some_names(names)}: unstable."
    if names := [name for name, cell in named if cell.missing and cell.scores]:
        yield f"Some finished runs of {flags.some_names(names)} have no {metric.label}."
    if (share := max((cell.most_empty for cell in cells), default=0)) > flags.EMPTY_SHARE:
        yield (
            f"Up to {share:.0%} of a run's outputs are empty, which lowers and scatters BLEU. "
            "Beam search can forbid that, as ours does unless decode.min_length is 0."
        )


def _row_warnings(rows: Sequence[JudgedRow], metrics: Sequence[Metric]) -> Iterator[str]:
    def flagged(kind: str) -> list[str]:
        return [row.name for row in rows if any(flag.kind == kind for flag in row.flags)]

    def with_seeds(n: int) -> list[str]:
        return [
            row.name
            for row in rows
            if any(score.n == n and not score.survivors for score in row.scores.values())
            and not (row.count("pending") or row.count("running") or row.awaits_retry)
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
        yield "The baseline is unstable, so no variant gets an interval."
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
