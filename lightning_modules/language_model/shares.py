"""How training's windows are dealt to the sources. It takes no seed, so every run has its mix."""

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
    counts, rest = {}, Fraction(1)
    for source, share in shares.items():
        counts[source] = int(windows * share / rest + Fraction(1, 2)) if share else 0
        windows, rest = windows - counts[source], rest - share
    return counts
