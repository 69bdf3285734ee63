"""What a table could have found, and how many seeds would make a comparison conclusive."""

import math
from bisect import bisect_left
from dataclasses import replace
from typing import Literal

from scipy.special import stdtrit

from ablations.analysis.contrasts import ContrastEstimate

POWER = 0.8
MOST_SEEDS = 100
ENDLESS_SEEDS = 10**9
DRIFT = 2.5
"""More seeds seldom move a difference by more than this many of its standard deviations."""

Obstacle = Literal["test set too small", "too many seeds"]
Bounds = tuple[float, float]


def detectable(estimate: ContrastEstimate, alpha: float) -> float:
    """The true difference that a test at `alpha` would find with probability POWER."""
    quantiles = stdtrit(estimate.df, 1 - alpha / 2) + stdtrit(estimate.df, POWER)
    return float(quantiles) * estimate.standard_error


def seeds_needed(
    estimate: ContrastEstimate, alpha: float, bounds: Bounds | None, equivalence_alpha: float
) -> int | Obstacle:
    """Seeds per variant that give a verdict, if the difference and the noise stay as measured."""

    def suffice(seeds: int) -> bool:
        later = estimate.with_seeds(seeds)
        return later.p < alpha or (
            bounds is not None and later.p_within(*bounds) < equivalence_alpha
        )

    counts = range(min(noise.seeds for _, noise in estimate.terms) + 1, MOST_SEEDS + 1)
    if counts and suffice(MOST_SEEDS):
        return counts[bisect_left(counts, True, key=suffice)]
    if estimate.example_variance > 0 and not suffice(ENDLESS_SEEDS):
        return "test set too small"
    return "too many seeds"


def is_within_reach(
    estimate: ContrastEstimate, seeds: int, alpha: float, bounds: Bounds | None
) -> bool:
    """Whether that many seeds could be conclusive, given the best of luck."""
    later = estimate.with_seeds(seeds)
    drift = DRIFT * math.sqrt(max(0, estimate.seed_variance - later.seed_variance))
    nearest, farthest = (
        replace(later, value=math.copysign(max(0, abs(later.value) + x), later.value))
        for x in (-drift, drift)
    )
    return farthest.p < alpha or (bounds is not None and nearest.p_within(*bounds) < alpha)
