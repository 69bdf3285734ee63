"""How training's windows are dealt to the sources. It takes no seed, so every run has its mix."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import TypeVar

K = TypeVar("K")


def shares_of(weights: Mapping[K, float]) -> dict[K, Fraction]:
    """Exact in the decimals as written, so that 0.1 and 0.3 are the same mix as 1 and 3."""
    exact = {source: Fraction(str(weight)) for source, weight in weights.items()}
    total = sum(exact.values())
    return {source: weight / total for source, weight in exact.items()}


def window_counts(shares: Mapping[K, Fraction], windows: int) -> dict[K, int]:
    """Of the first so many. Each source takes its part of what the earlier ones leave, rounded.

    So one more window raises one count by one, and lowers none.
    """
    counts, rest = {}, (whole := math.lcm(*(x.denominator for x in shares.values())))
    for source, share in shares.items():
        part = share.numerator * whole // share.denominator  # fractions would slow each step
        counts[source] = count = (2 * windows * part + rest) // (2 * rest) if part else 0
        windows, rest = windows - count, rest - part
    return counts
