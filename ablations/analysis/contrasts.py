"""Weighted sums of means, and their error under new seeds and new examples.

A variant is trained once for each seed, and each of those models is scored on one or more named
evaluation sets. A contrast gives weights to these means. The difference from a baseline is the
simplest: +1 and -1. The letters in comments are those of docs/statistics.md. Scores here are on the
scale that is tested, which for a `log` metric is the logarithm.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from statistics import median
from typing import Any

import numpy as np
from scipy.special import chdtri, stdtr, stdtrit

from ablations.records.results import Counts

PRIOR_DF = 2
"""The table's typical seed variance counts as much as this many degrees of freedom."""

Key = tuple[Any, str]
"""What names a variant in one training setting, and the name of an evaluation set."""
Weights = Mapping[Key, float]
Mix = tuple[tuple[str, float], ...]
"""Evaluation sets, each with its share in a score that combines them."""


@dataclass(frozen=True)
class Sample:
    """One variant's scores on one evaluation set. All its sets list the same seeds in one order."""

    scores: Counts
    """[seeds]."""
    resampled: Counts | None = None
    """[seeds, resamples]. On one evaluation set, all variants have the same resamples, or none."""
    examples: int = 0  # N

    @cached_property
    def resampled_mean(self) -> Counts:
        return np.zeros(2) if self.resampled is None else self.resampled.mean(axis=0)

    @cached_property
    def interaction(self) -> float:
        """E, the seed-by-example noise that both s² and the resamples contain."""
        if self.resampled is None or (self.resampled == self.resampled[0]).all():
            return 0.0
        deviations = self.resampled - self.resampled_mean
        return float(deviations.var(axis=1, ddof=1).sum() / (len(self.scores) - 1))

    @cached_property
    def identical(self) -> bool:
        """Several seeds gave exactly the same result."""
        return len(self.scores) > 1 and not np.ptp(self.scores) and not self.interaction


@dataclass(frozen=True)
class SeedNoise:
    """Of one variant's score on a mix of evaluation sets."""

    mix: Mix
    seeds: int
    variance: float  # s², or v once it is moderated
    interactions: Mapping[str, float]  # E, by evaluation set
    identical: bool

    @property
    def variance_of_mean(self) -> float:
        """The seed may not reach the program, so identical results count as one run."""
        return self.variance if self.identical else self.variance / self.seeds


@dataclass(frozen=True)
class ExampleNoise:
    """Of a contrast on one evaluation set."""

    examples: int  # N
    variance: float  # T
    resampled_variance: float  # B


Terms = Sequence[tuple[float, SeedNoise]]
"""Each variant's weight and noise."""


@dataclass(frozen=True)
class ContrastEstimate:
    value: float  # d
    terms: Terms
    sets: Mapping[str, ExampleNoise]
    pooled_df: Mapping[Mix, int]
    """The degrees of freedom in all the table's seeds."""

    @cached_property
    def seed_variance(self) -> float:
        """S."""
        return sum(weight**2 * noise.variance_of_mean for weight, noise in self.terms)

    @cached_property
    def example_variance(self) -> float:
        """T. Evaluation sets hold different examples, so their variances add."""
        return sum(noise.variance for noise in self.sets.values())

    @cached_property
    def standard_error(self) -> float:
        return math.sqrt(self.seed_variance + self.example_variance)

    @cached_property
    def df(self) -> float:
        """Satterthwaite's, for a standard error above 0."""
        from_seeds = 0.0
        for mix, pooled_df in self.pooled_df.items():
            shares = [(w**2 * x.variance_of_mean, x) for w, x in self.terms if x.mix == mix]
            own = sum(v**2 / (x.seeds - 1 + PRIOR_DF) for v, x in shares if not x.identical)
            from_seeds += max(own, sum(v for v, _ in shares) ** 2 / max(pooled_df, 1))
        from_examples = sum(
            noise.resampled_variance**2 / max(noise.examples - 1, 1) for noise in self.sets.values()
        )
        return self.standard_error**4 / (from_seeds + from_examples)

    @cached_property
    def p(self) -> float:
        """Two-sided and not adjusted."""
        return float(2 * stdtr(self.df, -abs(self.value) / self.standard_error))

    def interval(self, alpha: float) -> tuple[float, float]:
        reach = -float(stdtrit(self.df, alpha / 2)) * self.standard_error
        return self.value - reach, self.value + reach

    def p_within(self, lowest: float, highest: float) -> float:
        """Two one-sided tests that the true value lies between the bounds."""
        nearest = max(self.value - highest, lowest - self.value)
        return float(stdtr(self.df, nearest / self.standard_error))

    def with_seeds(self, seeds: int) -> "ContrastEstimate":
        """As it would be with at least so many seeds a variant, and the same value and noise."""
        terms, pooled_df = [], dict(self.pooled_df)
        for weight, noise in self.terms:
            added = 0 if noise.identical else max(0, seeds - noise.seeds)
            terms.append((weight, replace(noise, seeds=noise.seeds + added)))
            pooled_df[noise.mix] += added
        sets = {
            name: replace(noise, resampled_variance=noise.variance + _counted_twice(terms, name))
            for name, noise in self.sets.items()
        }
        return ContrastEstimate(self.value, terms, sets, pooled_df)


def estimates(
    samples: Mapping[Key, Sample], contrasts: Sequence[Weights]
) -> list[ContrastEstimate]:
    """Of contrasts that form one table. A sample of one seed has no variance of its own."""
    mixes = list(map(_mixes, contrasts))
    used = dict.fromkeys((variant, mix) for own in mixes for variant, (_, mix) in own.items())
    observed = {key: _seed_noise(samples, *key) for key in used}
    pools = {
        mix: _pool(x for x in observed.values() if x.mix == mix) for mix in {x for _, x in used}
    }
    moderated = {key: _moderated(noise, pools[noise.mix][0]) for key, noise in observed.items()}
    found = []
    for weights, own in zip(contrasts, mixes, strict=True):
        terms = [(weight, moderated[variant, mix]) for variant, (weight, mix) in own.items()]
        names = dict.fromkeys(name for _, name in weights)
        sets = {name: _example_noise(samples, weights, terms, name) for name in names}
        pooled_df = {noise.mix: pools[noise.mix][1] for _, noise in terms}
        found.append(ContrastEstimate(weighted_mean(samples, weights), terms, sets, pooled_df))
    return found


def paired_estimates(
    samples: Mapping[Key, Sample], contrasts: Sequence[Weights]
) -> list[ContrastEstimate]:
    """Student's paired t-test. The samples list the same settings, in place of seeds."""
    found = []
    for weights in contrasts:
        each = np.sum([weight * samples[key].scores for key, weight in weights.items()], axis=0)
        noise = SeedNoise((), len(each), float(each.var(ddof=1)), {}, identical=False)
        found.append(ContrastEstimate(float(each.mean()), [(1, noise)], {}, {(): len(each) - 1}))
    return found


def weighted_mean(samples: Mapping[Key, Sample], weights: Weights) -> float:
    return sum(weight * float(samples[key].scores.mean()) for key, weight in weights.items())


def _mixes(weights: Weights) -> dict[Hashable, tuple[float, Mix]]:
    """Each variant's weights, as one weight times a mix. Only like mixes pool their variances."""
    by_variant: dict[Hashable, list[tuple[str, float]]] = defaultdict(list)
    for (variant, name), weight in sorted(weights.items(), key=lambda item: item[0][1]):
        if weight:
            by_variant[variant].append((name, weight))
    found = {}
    for variant, own in by_variant.items():
        total = math.copysign(sum(abs(weight) for _, weight in own), own[0][1])
        found[variant] = total, tuple((name, round(weight / total, 12)) for name, weight in own)
    return found


def _seed_noise(samples: Mapping[Key, Sample], variant: Hashable, mix: Mix) -> SeedNoise:
    """One model's scores on several sets are not independent, so they combine within each seed."""
    parts = [(name, share, samples[variant, name]) for name, share in mix]
    scores = np.sum([share * sample.scores for _, share, sample in parts], axis=0)
    return SeedNoise(
        mix,
        seeds=len(scores),
        # Shifted, so that equal scores give exactly 0.
        variance=float(np.var(scores - scores[0], ddof=1)) if len(scores) > 1 else 0.0,
        interactions={name: share**2 * sample.interaction for name, share, sample in parts},
        identical=len(scores) == 1 or all(sample.identical for *_, sample in parts),
    )


def _pool(noises: Iterable[SeedNoise]) -> tuple[float, int]:
    """The typical seed variance, and the degrees of freedom behind it."""
    varying = [(noise.variance, noise.seeds - 1) for noise in noises if not noise.identical]
    typical = median([variance / _median_ratio(df) for variance, df in varying] or [0.0])
    return typical, sum(df for _, df in varying)


@cache
def _median_ratio(df: int) -> float:
    """The median of a sample variance, as a share of the true variance."""
    return float(chdtri(df, 0.5)) / df


def _moderated(noise: SeedNoise, typical: float) -> SeedNoise:
    """A variant that is calm by luck is raised toward the others; a noisy one keeps its own."""
    if noise.identical:
        return replace(noise, variance=typical)
    df = noise.seeds - 1
    shrunk = (PRIOR_DF * typical + df * noise.variance) / (PRIOR_DF + df)
    return replace(noise, variance=max(noise.variance, sum(noise.interactions.values()), shrunk))


def _example_noise(
    samples: Mapping[Key, Sample], weights: Weights, terms: Terms, name: str
) -> ExampleNoise:
    parts = [(weight, samples[key]) for key, weight in weights.items() if key[1] == name]
    values = np.sum([weight * sample.resampled_mean for weight, sample in parts], axis=0)
    resampled = float(values.var(ddof=1))
    variance = max(0.0, resampled - _counted_twice(terms, name))
    return ExampleNoise(parts[0][1].examples, variance, resampled)


def _counted_twice(terms: Terms, name: str) -> float:
    """The share of B that S holds too."""
    return sum(w**2 * noise.interactions.get(name, 0) / noise.seeds for w, noise in terms)
