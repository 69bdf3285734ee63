"""A study's runs as samples, ready to be tested: a column for each metric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ablations.analysis import flags
from ablations.analysis.lengths import LengthBin
from ablations.analysis.measurements import Measurements, finished, measure
from ablations.analysis.resampling import Examples
from ablations.analysis.scores import Contrast, JudgedScore, Reason, SeedScores
from ablations.records.margins import Margin
from ablations.records.results import Metric, RowResult, StudyResults


@dataclass(frozen=True, eq=False)
class SampledColumn:
    """One metric, on one evaluation set, in one setting. Variants go by their row's number."""

    results: StudyResults
    benchmark: str | None
    metric: Metric
    originals: Sequence[int]
    """For each row, the first one with the same runs. They are one piece of evidence."""
    cells: Mapping[int, Measurements]
    """Of the originals."""

    @cached_property
    def margin(self) -> Margin | None:
        written = self.results.margins.get(self.metric.name)
        return None if written is None else Margin.parse(written)

    @cached_property
    def original(self) -> dict[str, int]:
        return {row.name: i for row, i in zip(self.results.rows, self.originals, strict=True)}

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Each row's original, and that of the variant that it is tested against."""
        rows = self.results.rows
        return [(self.original[x.name], self.original.get(x.against or "", 0)) for x in rows]

    @cached_property
    def tests(self) -> dict[tuple[int, int], Contrast]:
        """Variants that share their runs, and are against one baseline, are one test."""
        return {
            (i, j): replace(
                Contrast.difference(i, j, self.results.evaluation_set),
                mismatch=self.mismatch(i, j),
                same=self.is_same(i, j),
            )
            for i, j in self.pairs
            if i != j
        }

    @cached_property
    def _compared(self) -> set[int]:
        return {0, *(k for pair, test in self.tests.items() if not test.mismatch for k in pair)}

    @cached_property
    def examples(self) -> Examples | None:
        """The test set, if every run can be resampled on it."""
        cells = [self.cells[i] for i in self._compared]
        found = {x for cell in cells for x in cell.examples}
        complete = all(len(cell.resampled) == len(cell.scores) for cell in cells)
        return found.pop() if complete and len(found) == 1 else None

    @cached_property
    def seeds(self) -> dict[int, SeedScores]:
        rows, examples = self.results.rows, self.examples
        return {
            i: SeedScores(
                scores=np.array(cell.scores, dtype=np.float64),
                resampled=np.array(cell.resampled) if examples and i in self._compared else None,
                examples=self._units(examples) if examples else 0,
                unstable=cell.not_finite > 0 or any(x.status == "diverged" for x in rows[i].runs),
                failed=any(run.awaits_retry for run in rows[i].runs),
                incomplete=cell.missing > 0 and not self.metric.cost and rows[i].is_ours,
                unbroken=cell.unbroken,
            )
            for i, cell in self.cells.items()
        }

    def _units(self, examples: Examples) -> int:
        """N, for the degrees of freedom.

        Checkpoints differ on few examples, so their variance is less certain than N suggests. That
        matters where no seed noise is added to it.
        """
        if self.results.unit == "examples" and not examples.groups:
            return min(examples.units, max(30, examples.units // 4))
        return examples.units

    def mismatch(self, i: int, j: int) -> Reason | None:
        rows = self.results.rows
        if self._has_other_examples(i) or self._has_other_examples(j):
            return "other sentences"
        if flags.depends_on_tokenizer(self.metric) and flags.other_tokenizer(rows[i], rows[j]):
            return "other tokenizer"
        if flags.scored_differently(rows[i], rows[j], self.metric):
            return "other tokenizer"
        if self.metric.cost and flags.other_hardware(rows[i], rows[j]):
            return "other hardware"
        is_unseeded = rows[i].ignores_its_seed or rows[j].ignores_its_seed
        if is_unseeded and not (self.metric.cost or self.is_same(i, j)):
            return "no variation"
        return None

    def is_same(self, i: int, j: int) -> bool:
        row, other = self.results.rows[i], self.results.rows[j]
        equal = _equals(row, other, self.metric) or (row.computes_the_base and not j)
        return i == j or (equal and not self.metric.cost)

    def _has_other_examples(self, i: int) -> bool:
        """Each seed may draw a test set of its own, so one in common will do."""
        ours, theirs = (self.cells[k].examples for k in (i, 0))
        sizes = [{x.size for x in own} for own in (ours, theirs)]
        ids = [{x.content for x in own} - {0} for own in (ours, theirs)]
        differ = (all(sizes) and sizes[0] != sizes[1]) or (all(ids) and ids[0].isdisjoint(ids[1]))
        rows = self.results.rows
        return bool(self.cells[i].scores) and (differ or rows[i].sentences != rows[0].sentences)

    def by_variant(self, verdicts: Sequence[JudgedScore]) -> dict[str, JudgedScore]:
        """From the verdicts on `tests`."""
        judged = dict(zip(self.tests, verdicts, strict=True))
        scores = [JudgedScore().describing(self.seeds[0])]
        for i, j in self.pairs[1:]:
            own = self.seeds[i]
            scores.append((as_twin(own) if i == j else judged[i, j]).describing(own))
        return {
            row.name: replace(score, reason="trials diverged") if row.trials_diverged else score
            for row, score in zip(self.results.rows, scores, strict=True)
        }


@dataclass(frozen=True)
class SampledStudy:
    """It mirrors the results. With settings, it has no columns of its own."""

    results: StudyResults
    columns: Mapping[str, SampledColumn]
    originals: Sequence[int]
    length_bins: tuple[LengthBin, ...]
    settings: Mapping[str, "SampledStudy"]
    benchmarks: Mapping[str, "SampledStudy"]


def sample(results: StudyResults, benchmark: str | None = None) -> SampledStudy:
    def part(own: StudyResults, name: str | None) -> SampledStudy:
        return sample(replace(own, unit=results.unit, average=False), name)

    if results.settings:
        results = _with_shared_metrics(results)
        settings = {name: part(own, None) for name, own in results.settings.items()}
        return SampledStudy(results, {}, (), (), settings, {})
    originals = _originals(results.rows)
    distinct = {i: results.rows[i] for i in dict.fromkeys(originals)}
    measured, bins = measure([*distinct.values()], results.metrics, results.unit == "examples")
    columns = {}
    for metric in results.metrics:
        cells = {i: row[metric.name] for i, row in zip(distinct, measured, strict=True)}
        columns[metric.name] = SampledColumn(results, benchmark, metric, originals, cells)
    benchmarks = {name: part(own, name) for name, own in results.benchmarks.items()}
    return SampledStudy(results, columns, originals, bins, {}, benchmarks)


def _with_shared_metrics(results: StudyResults) -> StudyResults:
    """Every setting gets each metric that all list, or that one lists and has a score of."""
    listed = [{x.name: x for x in own.metrics} for own in results.settings.values()]
    shared = {}
    for own, metrics in zip(results.settings.values(), listed, strict=True):
        scored = {name for row in own.rows for run in row.runs for name in run.metrics}
        for name, metric in metrics.items():
            if name not in shared and (name in scored or all(name in x for x in listed)):
                shared[name] = metric
    settings = {
        setting: replace(own, metrics=[metrics.get(name, x) for name, x in shared.items()])
        for (setting, own), metrics in zip(results.settings.items(), listed, strict=True)
    }
    return replace(results, metrics=[*shared.values()], settings=settings)


def as_twin(seeds: SeedScores) -> JudgedScore:
    delta = 0.0 if len(seeds.scores) else None
    if seeds.unstable:
        return JudgedScore(delta=delta, verdict="unstable")
    return JudgedScore(delta=delta, reason="same as base")


def _originals(rows: Sequence[RowResult]) -> list[int]:
    """For each row, the first one with the same runs."""
    first: dict[frozenset[str], int] = {}
    originals = []
    for i, row in enumerate(rows):
        ids = frozenset(run.id for run in row.runs)
        # Runs that wait for a search have no id yet.
        originals.append(first.setdefault(ids, i) if ids and all(ids) else i)
    return originals


def _equals(row: RowResult, baseline: RowResult, metric: Metric) -> bool:
    """A metric that no seed moves, such as a BLEU of 0, shows no sameness."""
    ours, theirs = (
        {x.seed: x.metrics.get(metric.name) for x in finished(r)} for r in (row, baseline)
    )
    shared = {seed: x for seed, x in ours.items() if seed is not None and seed in theirs}
    return len(set(shared.values())) > 1 and shared.items() <= theirs.items()
