"""Contrasts that reach over several variants and columns: Averages, effects and trends.

A weight is a variant's times a column's. Scores with one seed's label may come from one model,
or share its initial weights, so they are summed within the seed. Settings and metrics may share
their examples, so they are summed within each resample. A benchmark has examples of its own.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ablations.analysis.contrasts import Key, weighted_mean
from ablations.analysis.samples import SampledColumn, as_twin
from ablations.analysis.scores import Contrast, JudgedScore, SeedScores
from ablations.analysis.verdicts import judge
from ablations.records.margins import Margin
from ablations.records.results import Counts, Metric, Noise

Variant = tuple[int, ...]
"""Its original row in each column, so that variants which share their runs are one."""
Question = Mapping[str, float]
"""Weights by the variants' names."""


@dataclass(frozen=True)
class _Term:
    column: SampledColumn
    weight: float
    sample: SeedScores
    labels: Sequence[Hashable]
    """Of its seeds."""


class ColumnSum:
    """Each variant's weighted sum over columns, for the variants that have them all.

    It is tested in the metric's own units; or with `log`, it is a sum of logarithms.
    """

    def __init__(
        self, weights: Mapping[SampledColumn, float], unit: Noise, log: bool = False
    ) -> None:
        first = next(iter(weights))
        self._weights, self._unit, self._log = weights, unit, log
        self._looks = first.results.looks
        self._samples: dict[Key, SeedScores] = {}
        self._parts: dict[Variant, dict[Key, float]] = {}
        self.variants: dict[str, Variant] = {
            name: tuple(column.original[name] for column in weights)
            for name in first.original
            if all(has_scores(column, name) for column in weights)
        }
        for variant in dict.fromkeys(self.variants.values()):
            self._parts[variant] = {}
            for key, weight, sample in self._combine(variant):
                self._samples[key], self._parts[variant][key] = sample, weight

    def describing(self, score: JudgedScore, name: str) -> JudgedScore:
        """With the mean of the variant's sum, and its spread over seeds."""
        if name not in self.variants:
            return score
        parts = self._parts[self.variants[name]]
        samples = [self._samples[key] for key in parts]
        by_seeds: dict[Hashable, Counts] = {}
        for (key, weight), sample in zip(parts.items(), samples, strict=True):
            if not len(sample.scores):
                return replace(score, survivors=any(x.unstable for x in samples))
            by_seeds[key[0]] = by_seeds.get(key[0], 0) + weight * sample.scores
        each = [score.describing(SeedScores(x)) for x in by_seeds.values()]
        n = 1 if self._unit == "settings" else min(x.n for x in each)
        return replace(
            score,
            mean=weighted_mean(self._samples, parts),
            sd=math.hypot(*(x.sd or 0 for x in each)) if n > 1 else None,
            n=n,
            survivors=any(x.unstable for x in samples),
            identical_seeds=n > 1 and all(x.identical_seeds for x in each),
        )

    def judge(
        self, metric: Metric, questions: Sequence[Question], margin: Margin | None = None
    ) -> list[JudgedScore]:
        """As one family, in which questions that come to the same are one test."""
        asked = [self._by_variant(question) for question in questions]
        tests = {x: self._contrast(dict(x)) for x in asked if x}
        plain = replace(metric, log=False)
        found = judge(plain, self._samples, [*tests.values()], margin, self._looks, self._unit)
        judged = dict(zip(tests, found, strict=True))
        twin, missing = as_twin(SeedScores(np.zeros(1))), JudgedScore(reason="missing scores")
        return [missing if x is None else judged.get(x, twin) for x in asked]

    def _by_variant(self, question: Question) -> tuple[tuple[Variant, float], ...] | None:
        if not question.keys() <= self.variants.keys():
            return None
        weights: dict[Variant, float] = defaultdict(float)
        for name, weight in question.items():
            weights[self.variants[name]] += weight
        return tuple(sorted((x, w) for x, w in weights.items() if abs(w) > 1e-12))

    def _contrast(self, weights: Mapping[Variant, float]) -> Contrast:
        first, *others = sorted(weights, key=weights.__getitem__)
        pairs = [x for other in others for x in zip(self._weights, other, first, strict=True)]
        return Contrast(
            {key: w * share for x, w in weights.items() for key, share in self._parts[x].items()},
            mismatch=next(filter(None, (column.mismatch(i, j) for column, i, j in pairs)), None),
            same=all(column.is_same(i, j) for column, i, j in pairs),
        )

    def _combine(self, variant: Variant) -> Iterator[tuple[Key, float, SeedScores]]:
        terms = [
            _Term(column, weight, self._scaled(column.seeds[i]), _labels(column.cells[i].seeds))
            for (column, weight), i in zip(self._weights.items(), variant, strict=True)
        ]
        if self._unit == "settings":
            means = [x.sample.scores.mean() for x in terms if x.labels]
            yield (
                (variant, ""),
                1.0,
                _like(terms, np.array(means if len(means) == len(terms) else [])),
            )
            return
        place = {column: n for n, column in enumerate(self._weights)}
        for n, linked in enumerate(_linked(terms)):
            labels = self._seeds_of(linked)
            sets: dict[str, list[_Term]] = defaultdict(list)
            for term in linked:
                # Scores with no examples pool their variance only with those of the same columns.
                examples = term.column.examples
                name = (term.column.benchmark, examples) if examples else place[linked[0].column]
                sets[str(name)].append(term)
            for key, own in sets.items():
                total = sum(abs(term.weight) for term in own) or 1.0
                yield ((variant, n), key), total, _summed(own, total, labels)

    def _seeds_of(self, terms: Sequence[_Term]) -> list[Hashable]:
        """All that any term has; but an interim analysis sees only those that all have."""
        fewest = min((term.labels for term in terms), key=len)
        if self._looks:
            return [x for x in fewest if all(x in term.labels for term in terms)]
        return (
            [*fewest] if len(fewest) < 2 else [*dict.fromkeys(x for t in terms for x in t.labels)]
        )

    def _scaled(self, sample: SeedScores) -> SeedScores:
        if not self._log:
            return sample
        resampled = None if sample.resampled is None else np.log(sample.resampled)
        return replace(sample, scores=np.log(sample.scores), resampled=resampled)


def has_scores(column: SampledColumn, name: str) -> bool:
    """Or runs that may yet give some, or that explain why there are none."""
    if (i := column.original.get(name)) is None:
        return False
    unfinished = any(run.status != "finished" for run in column.results.rows[i].runs)
    return bool(column.cells[i].scores or column.cells[i].not_finite or unfinished)


def _labels(seeds: Sequence[int | None]) -> Sequence[Hashable]:
    """Without labels, runs go by their order, which is valid if they are independent, too."""
    return seeds if len(set(seeds) - {None}) == len(seeds) else [(n,) for n in range(len(seeds))]


def _linked(terms: Sequence[_Term]) -> list[list[_Term]]:
    """Groups of terms that have no seed in common with another group."""
    groups: list[tuple[set[Hashable], list[_Term]]] = []
    for term in terms:
        joined = [group for group in groups if not group[0].isdisjoint(term.labels)]
        groups = [group for group in groups if group[0].isdisjoint(term.labels)]
        labels = set(term.labels).union(*(own for own, _ in joined))
        groups.append((labels, [*(x for _, own in joined for x in own), term]))
    return [own for _, own in groups]


def _summed(terms: Sequence[_Term], total: float, labels: Sequence[Hashable]) -> SeedScores:
    def weighted(values: Sequence[Counts]) -> Counts:
        pairs = zip(terms, values, strict=True)
        return np.asarray(sum(x.weight / total * _on_seeds(y, x, labels) for x, y in pairs))

    if not labels:
        return _like(terms, np.empty(0))
    resampled = [x.sample.resampled for x in terms if x.sample.resampled is not None]
    return replace(
        _like(terms, weighted([term.sample.scores for term in terms])),
        resampled=weighted(resampled) if len(resampled) == len(terms) else None,
        examples=terms[0].sample.examples,
        unbroken=min(x.sample.in_order for x in terms) if terms[0].column.results.looks else None,
    )


def _like(terms: Collection[_Term], scores: Counts) -> SeedScores:
    unstable, failed = any(x.sample.unstable for x in terms), any(x.sample.failed for x in terms)
    incomplete = any(x.sample.incomplete for x in terms)
    return SeedScores(scores, unstable=unstable, failed=failed, incomplete=incomplete)


def _on_seeds(values: Counts, term: _Term, labels: Sequence[Hashable]) -> Counts:
    """A value for each label. If the term lacks some, these are the jackknife's pseudo-values."""
    place, mean = {label: n for n, label in enumerate(term.labels)}, values.mean(axis=0)
    wanted, own = len(labels), len(place)
    if wanted == 1 and not term.column.results.looks:
        return np.array([mean])
    if wanted <= own:
        return values[[place[label] for label in labels]]
    stretch = (wanted - 1) / (own - 1)
    return np.array(
        [mean + stretch * (values[place[x]] - mean) if x in place else mean for x in labels]
    )
