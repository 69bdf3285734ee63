"""Seeds in rounds: when the table is looked at, and which rows go on."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)


def looks_between(least: int, most: int) -> list[int]:
    """Each look has 1.6 times the seeds of the last, rounded up."""
    looks = [least]
    while looks[-1] < most:
        looks.append(min(most, math.ceil(looks[-1] * 8 / 5)))
    return looks


def share_of(look: int, looks: Sequence[int]) -> float:
    """Of the error rate."""
    return look / sum(looks)


def play(
    looks: Sequence[int],
    rows: Iterable[Key],
    open_pairs: Callable[[Mapping[Key, int]], Collection[tuple[Key, Key]]],
) -> dict[Key, int]:
    """How many seeds each row gets. Given counts, `open_pairs` names the unsettled comparisons."""
    seeds = dict.fromkeys(rows, looks[0])
    for now, then in pairwise(looks):
        pairs = [pair for pair in open_pairs(seeds) if all(seeds[row] == now for row in pair)]
        if not pairs:
            break
        seeds |= {row: then for pair in pairs for row in pair}
    return seeds
