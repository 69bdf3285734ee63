"""One metric's column of the table: means, intervals and verdicts in the metric's own units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ablations.analysis.differences import ALPHA, Difference, Sample, differences, holm
from ablations.analysis.power import Obstacle, detectable, seeds_to_settle
from ablations.records.results import Counts, Metric

Verdict = Literal["better", "worse", "equivalent", "inconclusive", "unstable"]
Agreement = Literal["agrees", "disagrees", "unsettled"]
Reason = Literal[
    "no runs",
    "one seed",
    "same as base",
    "base unstable",
    "base too few",
    "no variation",
    "other tokenizer",
    "other sentences",
]
ROUNDING_ERROR = 1e-12


@dataclass(frozen=True)
class Seeds:
    """What one row measured on one metric, in the metric's own units."""

    scores: Counts
    resampled: Counts | None = None
    unstable: bool = False
    """A seed diverged, so `scores` are the survivors'."""
    mismatch: Reason | None = None
    """Why the scores cannot be compared with the base's."""
    same: bool = False
    """It equals the base on every seed, or computes what the base does."""


@dataclass(frozen=True)
class Score:
    """One cell of the table. A number that does not apply is None."""

    mean: float | None = None
    sd: float | None = None
    n: int = 0
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    p: float | None = None
    """Holm-adjusted, as is `p_equivalent`."""
    verdict: Verdict | None = None
    paper: float | None = None
    agreement: Agreement | None = None
    reason: Reason | None = None
    """Why a row has no verdict."""
    survivors: bool = False
    """The mean leaves out seeds that diverged."""
    p_equivalent: float | None = None
    p_not_worse: float | None = None
    """One-sided, that the row is worse by less than the margin, if at all."""
    se: float | None = None
    """Of the logarithm, for a metric that is tested as one."""
    df: float | None = None
    detectable: float | None = None
    seeds_needed: int | None = None
    obstacle: Obstacle | None = None
    """Why an inconclusive row has no `seeds_needed`."""

    @property
    def comparable(self) -> bool:
        return self.reason not in ("other tokenizer", "other sentences")


def judge(
    metric: Metric, rows: Sequence[Seeds], margin: float | None = None, sentences: int = 0
) -> list[Score]:
    """The first row is the base. No two rows share their runs."""
    log = metric.log and all((row.scores > 0).all() for row in rows)
    base = _describe(rows[0])
    scores = [base, *(_against_base(row, base) for row in rows[1:])]
    tested = [i for i in range(1, len(rows)) if not (scores[i].verdict or scores[i].reason)]
    if not tested or base.mean is None:
        return scores

    samples = [_sample(rows[i], log) for i in (0, *tested)]
    size = float(np.abs(samples[0].scores).max())
    varying = {}
    for i, difference in zip(tested, differences(samples[0], samples[1:], sentences), strict=True):
        if difference.standard_error > ROUNDING_ERROR * size:
            varying[i] = difference
        else:
            scores[i] = replace(scores[i], reason="no variation")
    _add_verdicts(scores, varying, metric, _Units(base.mean, log), margin)
    return scores


@dataclass(frozen=True)
class _Units:
    """Between the tested scale and the shown one: a log ratio is a share of the base's mean."""

    base_mean: float
    log: bool

    def shown(self, difference: float) -> float:
        if not self.log:
            return difference
        with np.errstate(over="ignore"):
            return float(min(self.base_mean * np.expm1(difference), np.finfo(np.float64).max))

    def tested(self, difference: float) -> float:
        if not self.log:
            return difference
        share = difference / self.base_mean
        return math.log1p(share) if share > -1 else -math.inf


def _add_verdicts(
    scores: list[Score],
    tests: Mapping[int, Difference],
    metric: Metric,
    units: _Units,
    margin: float | None,
) -> None:
    bounds = None if margin is None else (units.tested(-margin), units.tested(margin))
    different = holm([test.p for test in tests.values()])
    equivalent = holm([test.p_within(*bounds) if bounds else 1.0 for test in tests.values()])
    limit = (-math.inf, math.inf) if bounds is None else bounds
    sides = (limit[0], math.inf) if metric.goal == "max" else (-math.inf, limit[1])
    not_worse = dict(zip(tests, holm([x.p_within(*sides) for x in tests.values()]), strict=True))
    # Holm's threshold for the next row to pass.
    alpha, equivalence_alpha = (
        ALPHA / max(1, sum(p >= ALPHA for p in family)) for family in (different, equivalent)
    )
    for (i, test), p, p_equivalent in zip(tests.items(), different, equivalent, strict=True):
        low, high = map(units.shown, test.interval())
        delta = scores[i].delta or 0.0
        verdict: Verdict
        needed = None
        if p < ALPHA:
            verdict = "better" if (test.estimate > 0) == (metric.goal == "max") else "worse"
        elif p_equivalent < ALPHA:
            verdict = "equivalent"
        else:
            verdict = "inconclusive"
            needed = seeds_to_settle(test, alpha, bounds, equivalence_alpha)
        scores[i] = replace(
            scores[i],
            # One wild seed can pull a difference of means outside an interval from logarithms.
            low=min(low, delta),
            high=max(high, delta),
            p=p,
            verdict=verdict,
            p_equivalent=p_equivalent if bounds else None,
            p_not_worse=not_worse[i] if bounds else None,
            se=test.standard_error,
            df=test.df,
            detectable=units.shown(detectable(test, ALPHA / len(tests))),
            seeds_needed=needed if isinstance(needed, int) else None,
            obstacle=needed if isinstance(needed, str) else None,
        )


def _describe(row: Seeds) -> Score:
    n = len(row.scores)
    if n == 0:
        return Score(survivors=row.unstable)
    # Shifted, so that equal scores have no spread; scaled, so that huge ones don't overflow.
    shifted = row.scores - row.scores[0]
    scale = float(np.abs(shifted).max()) or 1.0
    sd = float(np.std(shifted / scale, ddof=1)) * scale if n > 1 else None
    return Score(mean=float(row.scores.mean()), sd=sd, n=n, survivors=row.unstable)


def _against_base(row: Seeds, base: Score) -> Score:
    """The difference of means, and what stands in the way of a test, if anything."""
    score = _describe(row)
    if score.mean is not None and base.mean is not None and not row.mismatch:
        score = replace(score, delta=score.mean - base.mean)
    if row.unstable:
        return replace(score, verdict="unstable", reason=row.mismatch)
    if row.mismatch:
        return replace(score, reason=row.mismatch)
    obstacles: list[tuple[bool, Reason]] = [
        (score.n == 0, "no runs"),
        (base.survivors, "base unstable"),
        (row.same, "same as base"),
        (score.n == 1, "one seed"),
        (base.n < 2, "base too few"),
    ]
    return replace(score, reason=next((reason for holds, reason in obstacles if holds), None))


def _sample(row: Seeds, log: bool) -> Sample:
    if not log:
        return Sample(row.scores, row.resampled)
    return Sample(np.log(row.scores), None if row.resampled is None else np.log(row.resampled))
