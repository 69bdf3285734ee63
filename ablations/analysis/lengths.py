"""Groups a test set's sentences by their length."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ablations.records.results import Counts

MOST_BINS = 8
FEWEST_SENTENCES = 20
WIDTHS = (1, 2, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class LengthBin:
    shortest: int
    longest: int
    sentences: int

    @property
    def label(self) -> str:
        if self.shortest == self.longest:
            return str(self.shortest)
        return f"{self.shortest}–{self.longest}"


def length_bins(words: Counts) -> tuple[LengthBin, ...]:
    """Bins of a round width; one with too few sentences for a corpus score joins a neighbour."""
    span = np.quantile(words, 0.99) - words.min()
    width = next((width for width in WIDTHS if span < width * MOST_BINS), WIDTHS[-1])
    slots = np.ceil(words / width)
    groups: list[Counts] = []
    for slot in np.unique(slots):
        group = words[slots == slot]
        if groups and len(groups[-1]) < FEWEST_SENTENCES:
            group = np.concatenate([groups.pop(), group])
        groups.append(group)
    if len(groups) > 1 and len(groups[-1]) < FEWEST_SENTENCES:
        groups[-2:] = [np.concatenate(groups[-2:])]
    return tuple(LengthBin(int(group.min()), int(group.max()), len(group)) for group in groups)


def membership(words: Counts, bins: tuple[LengthBin, ...]) -> NDArray[np.float64]:
    """[bins, sentences]: 1 where the sentence is in the bin."""
    return np.array([(words >= b.shortest) & (words <= b.longest) for b in bins], dtype=np.float64)
