"""Holm's correction for the number of comparisons."""

from collections.abc import Sequence

import numpy as np

ALPHA = 0.05


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values, dtype=np.float64)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(scaled))
    return [float(p) for p in adjusted]


def holm_levels(p_values: Sequence[float]) -> list[float]:
    """The level at which each was tested. A p is below its level exactly if it is significant."""
    adjusted = holm(p_values)
    rest = next_level(adjusted)
    not_smaller = len(p_values) - np.searchsorted(np.sort(p_values), p_values)
    return [
        ALPHA / int(n) if own < ALPHA else rest
        for n, own in zip(not_smaller, adjusted, strict=True)
    ]


def next_level(adjusted: Sequence[float]) -> float:
    """What the next comparison must pass to become significant."""
    return ALPHA / max(1, sum(p >= ALPHA for p in adjusted))
