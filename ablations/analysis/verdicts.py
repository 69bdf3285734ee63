"""From one metric's contrasts to their intervals and verdicts, in the metric's own units."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ablations.analysis.contrasts import (
    ContrastEstimate,
    Key,
    Sample,
    estimates,
    paired_estimates,
    weighted_mean,
)
from ablations.analysis.holm import ALPHA, holm, holm_levels, next_level
from ablations.analysis.power import Bounds, detectable, is_within_reach, seeds_needed
from ablations.analysis.scores import Contrast, JudgedScore, Reason, SeedScores, Verdict
from ablations.analysis.sequential import share_of
from ablations.records.margins import Margin
from ablations.records.results import Metric, Noise

ROUNDING_ERROR = 1e-12


def judge(
    metric: Metric,
    scores: Mapping[Key, SeedScores],
    contrasts: Sequence[Contrast],
    margin: Margin | None = None,
    looks: Sequence[int] = (),
    unit: Noise = "seeds",
) -> list[JudgedScore]:
    """A result for each contrast. They are corrected as one family, so none may be there twice.

    With `looks`, the test is sequential, and those are the seed counts of its interim analyses.
    With the `unit` "settings", a sample has a score for each setting, and they are paired.
    """
    return correct(analyse(metric, scores, contrasts, margin, looks, unit), metric, looks)


def analyse(
    metric: Metric,
    scores: Mapping[Key, SeedScores],
    contrasts: Sequence[Contrast],
    margin: Margin | None,
    looks: Sequence[int],
    unit: Noise,
) -> list["Uncorrected"]:
    """The first half of `judge`, for contrasts that are only a part of their family."""
    log = metric.log and all((seeds.scores > 0).all() for seeds in scores.values())
    results = [_untested(scores, contrast, margin, unit) for contrast in contrasts]
    testable = [i for i, result in enumerate(results) if not (result.verdict or result.reason)]
    analyses: dict[int, list[_Analysis]] = defaultdict(list)
    reached = set[int]()
    for look in list[int | None](looks) or [None]:
        ready = {
            i: contrasts[i]
            for i in testable
            if all(scores[key].in_order >= (look or 0) for key in contrasts[i].weights)
        }
        reached.update(ready)
        for i, estimate, units in _estimates(scores, ready, look, log, unit):
            share = share_of(look, looks) if look else 1.0
            bounds = units.bounds(margin) if margin else None
            analyses[i].append(_Analysis(look, share, estimate, units, bounds))
    for i in set(testable) - set(analyses):
        reason: Reason = "no variation" if i in reached else "seeds unfinished"
        results[i] = replace(results[i], reason=reason)
    for i in analyses:
        covers = _covers([scores[key] for key in contrasts[i].weights], unit)
        results[i] = replace(results[i], covers=covers)
    return [Uncorrected(result, analyses.get(i, ())) for i, result in enumerate(results)]


def correct(
    family: Sequence["Uncorrected"], metric: Metric, looks: Sequence[int]
) -> list[JudgedScore]:
    tested = _corrected([test for test in family if test.analyses], metric, looks)
    return [next(tested) if test.analyses else test.shown for test in family]


def _covers(samples: Sequence[Sample], unit: Noise) -> tuple[Noise, ...]:
    if unit == "settings":
        return ("settings",)
    covered: dict[Noise, bool] = {
        "seeds": all(len(x.scores) > 1 for x in samples),
        "examples": all(x.resampled is not None for x in samples),
    }
    return tuple(noise for noise, holds in covered.items() if holds)


def _untested(
    scores: Mapping[Key, SeedScores], contrast: Contrast, margin: Margin | None, unit: Noise
) -> JudgedScore:
    """The difference of means, and what stands in the way of a test, if anything."""
    baseline = [scores[key] for key, weight in contrast.weights.items() if weight < 0]
    variant = [scores[key] for key, weight in contrast.weights.items() if weight >= 0]
    seeds, baseline_seeds = (min(len(x.scores) for x in side) for side in (variant, baseline))
    result = JudgedScore()
    if seeds and baseline_seeds and contrast.mismatch in (None, "no variation"):
        size = margin.size(weighted_mean(scores, contrast.baseline)) if margin else None
        result = JudgedScore(delta=weighted_mean(scores, contrast.weights), margin=size)
    if any(x.unstable for x in variant):
        return replace(result, verdict="unstable", reason=contrast.mismatch)
    resampled = all(x.resampled is not None and x.examples > 1 for x in (*variant, *baseline))
    least = 1 if unit == "examples" and resampled else 2
    obstacles: list[tuple[bool, Reason | None]] = [
        (contrast.mismatch is not None, contrast.mismatch),
        (seeds == 0 and not any(x.failed for x in variant), "no runs"),
        (any(x.unstable for x in baseline), "base unstable"),
        # The seeds that fail are seldom a random few, so the others would flatter their variant.
        (any(x.failed for x in variant), "seeds failed"),
        (any(x.failed for x in baseline), "base failed"),
        (any(x.incomplete for x in (*variant, *baseline)), "missing scores"),
        (contrast.same, "same as base"),
        (seeds < least, "one seed"),
        (baseline_seeds < least, "base too few"),
    ]
    return replace(result, reason=next((reason for holds, reason in obstacles if holds), None))


@dataclass(frozen=True)
class _Units:
    """Between the tested scale and the shown one: a log ratio is a share of the baseline's mean."""

    baseline: float
    log: bool

    def shown(self, difference: float) -> float:
        if not self.log:
            return difference
        with np.errstate(over="ignore"):
            return float(min(self.baseline * np.expm1(difference), np.finfo(np.float64).max))

    def bounds(self, margin: Margin) -> Bounds:
        """On the tested scale."""
        size = margin.size(self.baseline)
        if not self.log:
            return -size, size
        share = size / self.baseline
        return math.log1p(-share) if share < 1 else -math.inf, math.log1p(share)


def _estimates(
    scores: Mapping[Key, SeedScores],
    contrasts: Mapping[int, Contrast],
    look: int | None,
    log: bool,
    unit: Noise,
) -> Iterator[tuple[int, ContrastEstimate, _Units]]:
    """On the first `look` seeds; but for contrasts in which nothing varies."""
    keys = {key for contrast in contrasts.values() for key in contrast.weights}
    plain = {key: _first_seeds(scores[key], look, log=False) for key in keys}
    tested = {key: _first_seeds(scores[key], look, log=True) for key in keys} if log else plain
    method = paired_estimates if unit == "settings" else estimates
    found = method(tested, [contrast.weights for contrast in contrasts.values()])
    for (i, contrast), estimate in zip(contrasts.items(), found, strict=True):
        size = max(float(np.abs(tested[key].scores).max()) for key in contrast.baseline)
        varies = estimate.example_variance or not all(x.identical for _, x in estimate.terms)
        if varies and estimate.standard_error > ROUNDING_ERROR * size:
            yield i, estimate, _Units(weighted_mean(plain, contrast.baseline), log)


def _first_seeds(sample: Sample, seeds: int | None, log: bool) -> Sample:
    scale = np.log if log else np.asarray
    resampled = None if sample.resampled is None else scale(sample.resampled[:seeds])
    return Sample(scale(sample.scores[:seeds]), resampled, sample.examples)


@dataclass(frozen=True)
class _Analysis:
    """One interim analysis of a contrast. A fixed number of seeds has one, with all the share."""

    seeds: int | None
    share: float
    """Of the significance level."""
    estimate: ContrastEstimate
    units: _Units
    bounds: Bounds | None


@dataclass(frozen=True)
class Uncorrected:
    """All the analyses of a contrast, before the correction.

    The difference that the table shows is over all seeds, and in the metric's own units. A wild
    seed, or later ones, can set it against an analysis, which then gives no verdict.
    """

    shown: JudgedScore
    analyses: Sequence[_Analysis]

    @property
    def delta(self) -> float:
        return self.shown.delta or 0.0

    def p_different(self) -> float:
        agreeing = (x for x in self.analyses if np.sign(x.estimate.value) == np.sign(self.delta))
        return min((x.estimate.p / x.share for x in agreeing), default=1.0)

    def p_within(self, lower: bool = True, upper: bool = True) -> float:
        """That the difference is within the chosen ends of the margin."""

        def ends(low: float, high: float) -> Bounds:
            return low if lower else -math.inf, high if upper else math.inf

        found = [x.estimate.p_within(*ends(*x.bounds)) / x.share for x in self.analyses if x.bounds]
        low, high = ends(-(self.shown.margin or 0), self.shown.margin or 0)
        p = min(found, default=1.0)
        return p if low < self.delta < high else max(p, 0.5)

    def interval(self, alpha: float) -> Bounds:
        """Where those of all the analyses overlap, widened to hold the difference that is shown."""
        each = [map(x.units.shown, x.estimate.interval(alpha * x.share)) for x in self.analyses]
        lows, highs = zip(*each, strict=True)
        return min(max(lows), self.delta), max(min(highs), self.delta)


def _corrected(
    family: Sequence[Uncorrected], metric: Metric, looks: Sequence[int]
) -> Iterator[JudgedScore]:
    raw = [test.p_different() for test in family]
    different, levels = holm(raw), holm_levels(raw)
    equivalent = holm([test.p_within() for test in family])
    rising = metric.goal == "max"
    not_worse = holm([test.p_within(lower=rising, upper=not rising) for test in family])
    last_share = share_of(looks[-1], looks) if looks else 1.0
    alpha, equivalence_alpha = (last_share * next_level(x) for x in (different, equivalent))
    for i, test in enumerate(family):
        last = test.analyses[-1]
        verdict: Verdict
        needed, hopeless = None, False
        if different[i] < ALPHA:
            verdict = "better" if (test.delta > 0) == rising else "worse"
        elif equivalent[i] < ALPHA:
            verdict = "equivalent"
        else:
            verdict = "inconclusive"
            if "seeds" in test.shown.covers:
                needed = seeds_needed(last.estimate, alpha, last.bounds, equivalence_alpha)
            # The first analysis knows too little of the noise to give a variant up.
            hopeless = len(test.analyses) > 1 and not is_within_reach(
                last.estimate, looks[-1], ALPHA * last_share, last.bounds
            )
        low, high = test.interval(levels[i])
        yield replace(
            test.shown,
            low=low,
            high=high,
            confidence=1 - levels[i],
            p=different[i],
            verdict=verdict,
            within_margin=equivalent[i] < ALPHA,
            p_equivalent=equivalent[i] if last.bounds else None,
            p_not_worse=not_worse[i] if last.bounds else None,
            se=last.estimate.standard_error,
            df=last.estimate.df,
            detectable=last.units.shown(
                detectable(last.estimate, ALPHA * last.share / len(family))
            ),
            seeds_needed=needed if isinstance(needed, int) else None,
            obstacle=needed if isinstance(needed, str) else None,
            look=last.seeds,
            hopeless=hopeless,
        )
