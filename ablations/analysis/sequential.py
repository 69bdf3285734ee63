"""Sequential testing: when the interim analyses are, and which variants get more seeds.

A "look", as plans and JSON call it, is the number of seeds that an interim analysis sees.
"""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

Name = TypeVar("Name", bound=Hashable)


def looks_between(least: int, most: int) -> list[int]:
    """Each analysis has 1.6 times the seeds of the last, rounded up."""
    looks = [least]
    while looks[-1] < most:
        looks.append(min(most, math.ceil(looks[-1] * 8 / 5)))
    return looks


def share_of(look: int, looks: Sequence[int]) -> float:
    """Of the significance level."""
    return look / sum(looks)


def allot_seeds(
    looks: Sequence[int],
    variants: Iterable[Name],
    inconclusive: Callable[[Mapping[Name, int]], Collection[tuple[Name, Name]]],
) -> dict[Name, int]:
    """How many seeds each variant gets. Given counts, `inconclusive` names the pairs that go on."""
    seeds = dict.fromkeys(variants, looks[0])
    for now, then in pairwise(looks):
        pairs = [pair for pair in inconclusive(seeds) if all(seeds[name] == now for name in pair)]
        if not pairs:
            break
        seeds |= {name: then for pair in pairs for name in pair}
    return seeds
