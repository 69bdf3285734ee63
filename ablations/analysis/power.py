"""What a table could have found, and what more seeds would settle."""

import math
from bisect import bisect_left
from dataclasses import replace
from typing import Literal

from scipy.special import stdtrit

from ablations.analysis.differences import Difference

POWER = 0.8
MOST_SEEDS = 100
ENDLESS_SEEDS = 10**9
DRIFT = 2.5
"""More seeds seldom move a difference by more than this many of its standard deviations."""

Obstacle = Literal["test set too small", "too many seeds"]


def detectable(difference: Difference, alpha: float) -> float:
    """The true difference that a test at `alpha` would find with probability POWER."""
    quantiles = stdtrit(difference.df, 1 - alpha / 2) + stdtrit(difference.df, POWER)
    return float(quantiles) * difference.standard_error


def seeds_to_settle(
    difference: Difference,
    alpha: float,
    bounds: tuple[float, float] | None,
    equivalence_alpha: float,
) -> int | Obstacle:
    """Seeds per row that give a verdict, if the difference and the noise stay as measured."""

    def settles(seeds: int) -> bool:
        later = _with_seeds(difference, seeds)
        return later.p < alpha or (
            bounds is not None and later.p_within(*bounds) < equivalence_alpha
        )

    if settles(MOST_SEEDS):
        counts = range(min(difference.row.seeds, difference.base.seeds) + 1, MOST_SEEDS + 1)
        if counts:
            return counts[bisect_left(counts, True, key=settles)]
    if difference.test_set_variance > 0 and not settles(ENDLESS_SEEDS):
        return "test set too small"
    return "too many seeds"


def could_settle(
    difference: Difference, seeds: int, alpha: float, bounds: tuple[float, float] | None
) -> bool:
    """Whether a verdict with that many seeds is within reach, given the best of luck."""
    later = _with_seeds(difference, seeds)
    drift = DRIFT * math.sqrt(max(0, difference.seed_variance - later.seed_variance))
    nearest, farthest = (
        replace(later, estimate=math.copysign(max(0, abs(later.estimate) + x), later.estimate))
        for x in (-drift, drift)
    )
    return farthest.p < alpha or (bounds is not None and nearest.p_within(*bounds) < alpha)


def _with_seeds(difference: Difference, seeds: int) -> Difference:
    row = replace(difference.row, seeds=max(seeds, difference.row.seeds))
    base = replace(difference.base, seeds=max(seeds, difference.base.seeds))
    added = row.seeds + base.seeds - difference.row.seeds - difference.base.seeds
    interaction = row.interaction / row.seeds + base.interaction / base.seeds
    return replace(
        difference,
        row=row,
        base=base,
        resampled_variance=difference.test_set_variance + interaction,
        table_df=difference.table_df + added,
    )
