"""The keys and values of a search's hypotheses, stored once for all that share a prefix.

Search reorders its hypotheses at every step. Here that moves only row numbers.
"""

from typing import Self

import torch
from torch import Tensor

_SPARE_STEPS = 8


class History:
    keys: Tensor
    values: Tensor
    """[capacity, heads, width] each. The first `size` rows are written."""

    def __init__(self, keys: Tensor, values: Tensor) -> None:
        """Empty, for hypotheses with keys and values like these."""
        self.keys, self.values = (x.new_empty(0, *x.shape[2:]) for x in (keys, values))
        self.size = 0
        self.rows = torch.empty(len(keys), 0, dtype=torch.long, device=keys.device)
        """[hypotheses, length]: where each position of each hypothesis is."""

    def append(self, keys: Tensor, values: Tensor) -> Self:
        """The newest positions, [hypotheses, positions, heads, width]."""
        count = keys.shape[0] * keys.shape[1]
        if self.size + count > len(self.keys):
            self._repack(count + _SPARE_STEPS * len(keys))
        first, self.size = self.size, self.size + count
        self.keys[first : self.size] = keys.flatten(0, 1)
        self.values[first : self.size] = values.flatten(0, 1)
        newest = torch.arange(first, self.size, device=keys.device).view(keys.shape[:2])
        self.rows = torch.cat([self.rows, newest], dim=1)
        return self

    def keep(self, parents: Tensor) -> None:
        self.rows = self.rows.index_select(0, parents)

    def copies(self) -> tuple[Tensor, Tensor]:
        """Each hypothesis's own keys and values, [hypotheses, length, heads, width]."""
        keys, values = (
            x.index_select(0, self.rows.flatten()).unflatten(0, self.rows.shape)
            for x in (self.keys, self.values)
        )
        return keys, values

    def _repack(self, room: int) -> None:
        """Drops the rows that no hypothesis has any more, and leaves `room` for more."""
        is_used = self.rows.new_zeros(self.size).index_fill_(0, self.rows.flatten(), 1)
        used = is_used.nonzero()[:, 0]
        self.rows, self.size = (is_used.cumsum(0) - 1)[self.rows], len(used)

        def repacked(x: Tensor) -> Tensor:
            larger = x.new_empty(self.size + room, *x.shape[1:])
            larger[: self.size] = x.index_select(0, used)
            return larger

        self.keys, self.values = repacked(self.keys), repacked(self.values)
