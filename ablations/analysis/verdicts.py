"""One metric's column of the table: means, intervals and verdicts in the metric's own units."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ablations.analysis.differences import ALPHA, Difference, Sample, differences, holm
from ablations.analysis.power import Obstacle, could_settle, detectable, seeds_to_settle
from ablations.analysis.rounds import share_of
from ablations.records.margins import Margin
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
    "round unfinished",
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
    against: int = 0
    """The row that is the base for this one."""
    twin: int | None = None
    """An earlier row with the same runs, so that they count once."""
    unbroken: int | None = None
    """How many scores come before the first seed that has none. Unset: all."""

    @property
    def in_order(self) -> int:
        return len(self.scores) if self.unbroken is None else self.unbroken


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
    margin: float | None = None
    """In the metric's units. A relative margin depends on the baseline of this comparison."""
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
    look: int | None = None
    """In rounds, the seeds that its last test saw."""
    hopeless: bool = False
    """In rounds: the remaining seeds could not settle it."""

    @property
    def open(self) -> bool:
        return self.verdict == "inconclusive" and not self.hopeless

    @property
    def comparable(self) -> bool:
        return self.reason not in ("other tokenizer", "other sentences")


def judge(
    metric: Metric,
    rows: Sequence[Seeds],
    margin: Margin | None = None,
    sentences: int = 0,
    looks: Sequence[int] = (),
) -> list[Score]:
    """The first row is the base. No comparison is there twice. With `looks`, seeds in rounds."""
    log = metric.log and all((row.scores > 0).all() for row in rows)
    scores = [
        _describe(rows[0]),
        *(_against(row, _describe(rows[row.against]), margin) for row in rows[1:]),
    ]
    tested = [i for i in range(1, len(rows)) if not (scores[i].verdict or scores[i].reason)]
    seen: dict[int, list[_Look]] = defaultdict(list)
    reached = set()
    for look in list[int | None](looks) or [None]:
        ready = [
            i
            for i in tested
            if min(rows[i].in_order, rows[rows[i].against].in_order) >= (look or 0)
        ]
        reached.update(ready)
        share = share_of(look, looks) if look else 1.0
        for i, test in _differences(rows, ready, look, log, sentences).items():
            units = _Units(float(rows[rows[i].against].scores[:look].mean()), log)
            bounds = None if margin is None else units.bounds(margin)
            seen[i].append(_Look(look, share, test, units, bounds))
    for i in set(tested) - set(seen):
        scores[i] = replace(
            scores[i], reason="no variation" if i in reached else "round unfinished"
        )
    _add_verdicts(scores, seen, metric, looks)
    return scores


def _differences(
    rows: Sequence[Seeds], tested: Sequence[int], look: int | None, log: bool, sentences: int
) -> dict[int, Difference]:
    """On the first `look` seeds; but for rows in which nothing varies."""

    def original(i: int) -> int:
        return i if (twin := rows[i].twin) is None else twin

    if not tested:
        return {}
    pairs = [(original(i), original(rows[i].against)) for i in tested]
    samples = {i: _sample(rows[i], look, log) for i in sorted({i for x in pairs for i in x})}
    size = float(np.abs(samples[pairs[0][1]].scores).max())
    found = zip(tested, differences(samples, pairs, sentences), strict=True)
    return {i: test for i, test in found if test.standard_error > ROUNDING_ERROR * size}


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

    def bounds(self, margin: Margin) -> tuple[float, float]:
        """On the tested scale."""
        size = margin.size(self.base_mean)
        if not self.log:
            return -size, size
        share = size / self.base_mean
        return math.log1p(-share) if share < 1 else -math.inf, math.log1p(share)


@dataclass(frozen=True)
class _Look:
    """One test of one row. With a fixed number of seeds there is one, with all the share."""

    seeds: int | None
    share: float
    test: Difference
    units: _Units
    bounds: tuple[float, float] | None

    def p_different(self) -> float:
        return self.test.p / self.share

    def p_equivalent(self) -> float:
        return self.test.p_within(*self.bounds) / self.share if self.bounds else 1.0

    def p_not_worse(self, goal: str) -> float:
        if self.bounds is None:
            return 1.0
        sides = (self.bounds[0], math.inf) if goal == "max" else (-math.inf, self.bounds[1])
        return self.test.p_within(*sides) / self.share

    def interval(self) -> list[float]:
        return [self.units.shown(end) for end in self.test.interval(ALPHA * self.share)]


def _add_verdicts(
    scores: list[Score], seen: Mapping[int, Sequence[_Look]], metric: Metric, looks: Sequence[int]
) -> None:
    def corrected(p: Callable[[_Look], float]) -> dict[int, float]:
        return dict(zip(seen, holm([min(map(p, own)) for own in seen.values()]), strict=True))

    different, equivalent = corrected(_Look.p_different), corrected(_Look.p_equivalent)
    not_worse = corrected(lambda look: look.p_not_worse(metric.goal))
    last_alpha = ALPHA * (share_of(looks[-1], looks) if looks else 1)
    # Holm's threshold for the next row to pass.
    alpha, equivalence_alpha = (
        last_alpha / max(1, sum(p >= ALPHA for p in family.values()))
        for family in (different, equivalent)
    )
    for i, own in seen.items():
        last, delta = own[-1], scores[i].delta or 0.0
        lows, highs = zip(*(look.interval() for look in own), strict=True)
        verdict: Verdict
        needed, hopeless = None, False
        if different[i] < ALPHA:
            rises = min(own, key=_Look.p_different).test.estimate > 0
            verdict = "better" if rises == (metric.goal == "max") else "worse"
        elif equivalent[i] < ALPHA:
            verdict = "equivalent"
        else:
            verdict = "inconclusive"
            needed = seeds_to_settle(last.test, alpha, last.bounds, equivalence_alpha)
            # The first look knows too little of the noise to give a row up.
            hopeless = len(own) > 1 and not could_settle(
                last.test, looks[-1], last_alpha, last.bounds
            )
        scores[i] = replace(
            scores[i],
            # A wild seed, or one that no look has seen, can pull the difference of means outside.
            low=min(max(lows), delta),
            high=max(min(highs), delta),
            p=different[i],
            verdict=verdict,
            p_equivalent=equivalent[i] if last.bounds else None,
            p_not_worse=not_worse[i] if last.bounds else None,
            se=last.test.standard_error,
            df=last.test.df,
            detectable=last.units.shown(detectable(last.test, ALPHA * last.share / len(seen))),
            seeds_needed=needed if isinstance(needed, int) else None,
            obstacle=needed if isinstance(needed, str) else None,
            look=last.seeds,
            hopeless=hopeless,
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


def _against(row: Seeds, base: Score, margin: Margin | None) -> Score:
    """The difference of means, and what stands in the way of a test, if anything."""
    score = _describe(row)
    if score.mean is not None and base.mean is not None and not row.mismatch:
        size = margin.size(base.mean) if margin else None
        score = replace(score, delta=score.mean - base.mean, margin=size)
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


def _sample(row: Seeds, seeds: int | None, log: bool) -> Sample:
    def scaled(scores: Counts) -> Counts:
        return np.log(scores[:seeds]) if log else scores[:seeds]

    return Sample(scaled(row.scores), None if row.resampled is None else scaled(row.resampled))
