"""When a tuning trial is stopped early."""

from collections.abc import Mapping, Sequence
from typing import Any

from ablations.store.folders import Point


def lags(pruning: Mapping[str, Any] | None, points: Sequence[Point]) -> bool:
    """Whether the last point misses its bar."""
    if not pruning or (key := pruning["key"]) not in points[-1]:
        return False
    nth, bars = sum(key in point for point in points) - 1, pruning["bars"]
    if nth >= len(bars) or bars[nth] is None:
        return False
    value = points[-1][key]
    return bool(value > bars[nth] if pruning["goal"] == "min" else value < bars[nth])
