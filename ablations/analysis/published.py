"""Our results against published figures."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from ablations.analysis.scores import SIGNIFICANT, Agreement, JudgedScore
from ablations.records.results import Counts, Metric


def agreement(metric: Metric, score: JudgedScore) -> Agreement:
    """Whether a variant moves in the published direction, or like the paper's, hardly at all."""
    published = score.paper_delta or 0.0
    if score.within_margin and round(abs(published) / (score.margin or math.inf), 9) < 1:
        return "agrees"
    if score.verdict not in SIGNIFICANT:
        return "disagrees" if score.within_margin else "unsettled"
    rises = (score.verdict == "better") == (metric.goal == "max")
    return "agrees" if (published > 0 if rises else published < 0) else "disagrees"


def rank_correlation(scores: Sequence[JudgedScore]) -> tuple[float | None, int]:
    """Spearman's, and its number of variants: those with both figures and no diverged seed."""
    pairs = np.array(
        [
            (score.mean, score.paper)
            for score in scores
            if score.mean is not None
            and score.paper is not None
            and not score.survivors
            and score.comparable
        ]
    )
    if len(pairs) < 3 or (pairs == pairs[0]).all(axis=0).any():
        return None, len(pairs)
    return float(np.corrcoef(_ranks(pairs[:, 0]), _ranks(pairs[:, 1]))[0, 1]), len(pairs)


def rank_interval(rho: float | None, rows: int) -> tuple[float, float] | None:
    """95%, by Bonett and Wright (2000): the variants count as a sample of possible changes."""
    if rho is None or rows <= 3 or math.isclose(abs(rho), 1):
        return None
    reach = NormalDist().inv_cdf(0.975) * math.sqrt((1 + rho**2 / 2) / (rows - 3))
    return math.tanh(math.atanh(rho) - reach), math.tanh(math.atanh(rho) + reach)


def _ranks(values: Counts) -> Counts:
    """Ties share their mean rank."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
