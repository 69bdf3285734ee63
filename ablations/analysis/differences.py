"""Each row's difference from the base, and its error under new seeds and new sentences.

The letters in comments are those of docs/statistics.md. Scores here are on the scale that is
tested, which for a `log` metric is the logarithm.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtri, stdtr, stdtrit

from ablations.records.results import Counts

ALPHA = 0.05
PRIOR_DF = 2
"""The table's typical seed variance counts as much as this many degrees of freedom."""


@dataclass(frozen=True)
class Sample:
    """One row's scores: [seeds], and on each resample of the sentences, [seeds, resamples]."""

    scores: Counts
    resampled: Counts | None = None

    @property
    def seeds(self) -> int:
        return len(self.scores)

    @cached_property
    def variance(self) -> float:
        """s². Shifted first, so that equal scores give exactly 0."""
        return float(np.var(self.scores - self.scores[0], ddof=1))

    @cached_property
    def interaction(self) -> float:
        """E, the seed-by-sentence noise that both s² and the resamples contain."""
        if self.resampled is None:
            return 0.0
        deviations = self.resampled - self.resampled.mean(axis=0)
        return float(deviations.var(axis=1, ddof=1).sum() / (self.seeds - 1))


@dataclass(frozen=True)
class SeedNoise:
    seeds: int
    variance: float  # v
    interaction: float  # E


@dataclass(frozen=True)
class Difference:
    estimate: float  # d
    row: SeedNoise
    base: SeedNoise
    test_set_variance: float  # T
    resampled_variance: float  # B
    sentences: int  # N
    table_df: int
    """The degrees of freedom in all the table's seeds."""

    @cached_property
    def seed_variance(self) -> float:
        """S."""
        return sum(side.variance / side.seeds for side in (self.row, self.base))

    @cached_property
    def standard_error(self) -> float:
        return float(np.sqrt(self.seed_variance + self.test_set_variance))

    @cached_property
    def df(self) -> float:
        """Satterthwaite's, for a standard error above 0."""
        from_seeds = sum(
            (side.variance / side.seeds) ** 2 / (side.seeds - 1 + PRIOR_DF)
            for side in (self.row, self.base)
        )
        from_seeds = max(from_seeds, self.seed_variance**2 / self.table_df)
        from_sentences = self.resampled_variance**2 / max(self.sentences - 1, 1)
        return self.standard_error**4 / (from_seeds + from_sentences)

    @cached_property
    def p(self) -> float:
        """Two-sided and not adjusted."""
        return float(2 * stdtr(self.df, -abs(self.estimate) / self.standard_error))

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        reach = float(stdtrit(self.df, 1 - alpha / 2)) * self.standard_error
        return self.estimate - reach, self.estimate + reach

    def p_within(self, lowest: float, highest: float) -> float:
        """Two one-sided tests that the true difference lies between the bounds."""
        nearest = max(self.estimate - highest, lowest - self.estimate)
        return float(stdtr(self.df, nearest / self.standard_error))


def differences(
    samples: Mapping[int, Sample], pairs: Sequence[tuple[int, int]], sentences: int = 0
) -> list[Difference]:
    """Of each pair's first sample from its second.

    Every sample has two seeds or more. Either all of them are resampled, or none.
    """
    pool = float(np.median([s.variance / _median_ratio(s.seeds - 1) for s in samples.values()]))
    table_df = sum(sample.seeds - 1 for sample in samples.values())
    found = []
    for row, base in ((samples[i], samples[j]) for i, j in pairs):
        resampled = 0.0
        if row.resampled is not None and base.resampled is not None:
            gaps = row.resampled.mean(axis=0) - base.resampled.mean(axis=0)
            resampled = float(gaps.var(ddof=1))
        counted_twice = row.interaction / row.seeds + base.interaction / base.seeds
        found.append(
            Difference(
                estimate=float(row.scores.mean() - base.scores.mean()),
                row=_moderated(row, pool),
                base=_moderated(base, pool),
                test_set_variance=max(0.0, resampled - counted_twice),
                resampled_variance=resampled,
                sentences=sentences,
                table_df=table_df,
            )
        )
    return found


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values, dtype=np.float64)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(scaled))
    return [float(p) for p in adjusted]


def _median_ratio(df: int) -> float:
    """The median of a sample variance, as a share of the true variance."""
    return float(chdtri(df, 0.5)) / df


def _moderated(sample: Sample, pool: float) -> SeedNoise:
    """A row that is calm by luck is raised toward the others; an unsteady one keeps its own."""
    df = sample.seeds - 1
    shrunk = (PRIOR_DF * pool + df * sample.variance) / (PRIOR_DF + df)
    variance = max(sample.variance, sample.interaction, shrunk)
    return SeedNoise(sample.seeds, variance, sample.interaction)
