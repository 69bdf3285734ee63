"""What goes into a verdict, and what comes out."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ablations.analysis.contrasts import Sample, Weights
from ablations.analysis.power import Obstacle
from ablations.records.results import Noise

Verdict = Literal["better", "worse", "equivalent", "inconclusive", "unstable"]
Agreement = Literal["agrees", "disagrees", "unsettled"]
Reason = Literal[
    "no runs",
    "trials diverged",
    "one seed",
    "same as base",
    "base unstable",
    "base too few",
    "seeds failed",
    "base failed",
    "no variation",
    "other tokenizer",
    "other sentences",
    "other hardware",
    "seeds unfinished",
    "missing scores",
]
SIGNIFICANT = ("better", "worse")


@dataclass(frozen=True)
class SeedScores(Sample):
    """A sample in the metric's own units, and what became of the seeds that it lacks."""

    unstable: bool = False
    """A seed diverged, so `scores` are the survivors'."""
    failed: bool = False
    """A seed failed, and has yet to be run again."""
    incomplete: bool = False
    """A seed of one of our studies finished without this score."""
    unbroken: int | None = None
    """How many scores come before the first seed that has none. Unset: all."""

    @property
    def in_order(self) -> int:
        return len(self.scores) if self.unbroken is None else self.unbroken


@dataclass(frozen=True)
class Contrast:
    """A question to put to the scores. The means with a negative weight are its baseline."""

    weights: Weights
    mismatch: Reason | None = None
    """Why its scores cannot be compared."""
    same: bool = False
    """Its two sides are equal on every seed, or compute the same."""

    @classmethod
    def difference(cls, variant: Hashable, baseline: Hashable, evaluation_set: str) -> "Contrast":
        return cls({(variant, evaluation_set): 1.0, (baseline, evaluation_set): -1.0})

    @property
    def baseline(self) -> Weights:
        """The weights of the mean that a ratio or a relative margin refers to."""
        negative = {key: weight for key, weight in self.weights.items() if weight < 0}
        return {key: weight / sum(negative.values()) for key, weight in negative.items()}


@dataclass(frozen=True)
class JudgedScore:
    """One cell of the table, under the names that JSON has. What does not apply is None."""

    mean: float | None = None
    sd: float | None = None
    n: int = 0
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    confidence: float | None = None
    """The interval's level: 0.95 or more, since it is corrected as the verdict is."""
    p: float | None = None
    """Holm-adjusted, as is `p_equivalent`."""
    verdict: Verdict | None = None
    within_margin: bool = False
    """The difference is shown to be smaller than the margin, whatever the verdict."""
    paper: float | None = None
    paper_delta: float | None = None
    """The published difference. With a relative margin, it is scaled to our baseline."""
    agreement: Agreement | None = None
    reason: Reason | None = None
    """Why there is no verdict."""
    survivors: bool = False
    """The mean leaves out seeds that diverged."""
    identical_seeds: bool = False
    """Every seed gave exactly the same result, so they count as one run."""
    margin: float | None = None
    """In the metric's units. A relative margin depends on the baseline of this comparison."""
    p_equivalent: float | None = None
    p_not_worse: float | None = None
    """One-sided, that the variant is worse by less than the margin, if at all."""
    se: float | None = None
    """Of the logarithm, for a metric that is tested as one."""
    df: float | None = None
    detectable: float | None = None
    seeds_needed: int | None = None
    obstacle: Obstacle | None = None
    """Why an inconclusive variant has no `seeds_needed`."""
    look: int | None = None
    """In sequential testing, the seeds that its last interim analysis saw."""
    hopeless: bool = False
    """In sequential testing: the remaining seeds could not make it conclusive."""
    covers: tuple[Noise, ...] = ()
    """The noise that the interval includes."""
    tally: Mapping[str, int] | None = None
    """For an Average, on how many of its columns the variant had each outcome."""

    @property
    def lacks_seed_noise(self) -> bool:
        return bool(self.covers) and "seeds" not in self.covers

    @property
    def wants_seeds(self) -> bool:
        return self.verdict == "inconclusive" and not self.hopeless

    @property
    def comparable(self) -> bool:
        return self.reason not in ("other tokenizer", "other sentences", "other hardware")

    @property
    def in_words(self) -> str:
        """The verdict, or why there is none."""
        if self.within_margin and self.verdict in SIGNIFICANT:
            return f"{self.verdict}, within the margin"
        return self.verdict or self.reason or ("unstable" if self.survivors else "")

    def describing(self, seeds: SeedScores) -> "JudgedScore":
        """With the mean and spread of the variant whose cell it is."""
        n = len(seeds.scores)
        if n == 0:
            return replace(self, survivors=seeds.unstable)
        # Shifted, so that equal scores have no spread; scaled, so that huge ones don't overflow.
        shifted = seeds.scores - seeds.scores[0]
        scale = float(np.abs(shifted).max()) or 1.0
        return replace(
            self,
            mean=float(seeds.scores.mean()),
            sd=float(np.std(shifted / scale, ddof=1)) * scale if n > 1 else None,
            n=n,
            survivors=seeds.unstable,
            identical_seeds=seeds.identical,
        )
