"""When a tuning trial is stopped early."""

from collections.abc import Mapping, Sequence
from typing import Any

from ablations.store.folders import Point


def lags(pruning: Mapping[str, Any] | None, points: Sequence[Point]) -> bool:
    """Whether the last point misses its bar."""
    if not pruning or (key := pruning["key"]) not in points[-1]:
        return False
    return lags_at(pruning, sum(key in point for point in points) - 1, points[-1][key])


def lags_at(pruning: Mapping[str, Any], nth: int, value: float) -> bool:
    bars = pruning["bars"]
    if nth >= len(bars) or bars[nth] is None:
        return False
    return bool(value > bars[nth] if pruning["goal"] == "min" else value < bars[nth])
