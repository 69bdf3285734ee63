"""Main effects and two-way interactions, where the variants hold every combination of factors."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

from ablations.analysis.averages import column_groups
from ablations.analysis.samples import SampledStudy
from ablations.analysis.scores import JudgedScore
from ablations.analysis.sums import ColumnSum
from ablations.records.results import StudyResults

Factor = Sequence[str]
"""The names of its levels. The others are measured from the first."""
Cells = Mapping[tuple[int, ...], str]
"""The variant that has each combination of levels."""


@dataclass(frozen=True)
class Effect:
    of: tuple[str, ...]
    variant: str
    """The one that has just these levels, and the first of every other factor."""
    scores: Mapping[str, JudgedScore]
    """By metric. With settings, or for a metric that only benchmarks have, of its Average."""


def effects_of(study: SampledStudy) -> list[Effect]:
    """Each metric's are one family."""
    results = next(iter(study.settings.values()), study).results
    questions = {
        (names, variant): weights
        for factors, cells in (_parts(results), _grid(results))
        if len(factors) > 1 and len(cells) == math.prod(map(len, factors))
        for names, variant, weights in _questions(factors, cells)
    }
    if not questions:
        return []
    sums = {x.metric: (x.mean(), x.margin) for x in column_groups(study) if x.averaged}
    sums |= {x.metric: (ColumnSum({x: 1.0}, "seeds"), x.margin) for x in study.columns.values()}
    judged = {
        metric.name: own.judge(metric, [*questions.values()], margin)
        for metric, (own, margin) in sums.items()
    }
    effects = [Effect(*x, {k: v[n] for k, v in judged.items()}) for n, x in enumerate(questions)]
    return effects if judged else []


def _parts(results: StudyResults) -> tuple[list[Factor], Cells]:
    rows = [results.rows[0], *(row for row in results.rows if row.parts)]
    parts = max(rows, key=lambda row: len(row.parts)).parts
    cells = {tuple(int(part in row.parts) for part in parts): row.name for row in rows}
    return [["", part] for part in parts], cells


def _grid(results: StudyResults) -> tuple[list[Factor], Cells]:
    axes = [(n, key, list(x)) for n, (key, x) in enumerate(results.grid.items()) if len(x) > 1]
    cells = {
        tuple(values.index(row.cell[n]) for n, _, values in axes): row.name
        for row in results.rows
        if row.cell and all(row.cell[n] in values for n, _, values in axes)
    }
    return [[key if len(own) == 2 else f"{key}={x}" for x in own] for _, key, own in axes], cells


def _questions(
    factors: Sequence[Factor], cells: Cells
) -> Iterator[tuple[tuple[str, ...], str, dict[str, float]]]:
    """An interaction is one factor's effect with the other, less its effect without."""
    for chosen in (x for order in (1, 2) for x in combinations(range(len(factors)), order)):
        others = len(cells) / math.prod(len(factors[n]) for n in chosen)
        for levels in product(*(range(1, len(factors[n])) for n in chosen)):
            at = dict(zip(chosen, levels, strict=True))
            weights = {
                name: sign / others
                for cell, name in cells.items()
                if (sign := math.prod((cell[n] == x) - (cell[n] == 0) for n, x in at.items()))
            }
            variant = cells[tuple(at.get(n, 0) for n in range(len(factors)))]
            yield tuple(factors[n][x] for n, x in at.items()), variant, weights
