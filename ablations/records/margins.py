"""The largest difference that does not matter, in a metric's units or as a percentage."""

import math
from contextlib import suppress
from dataclasses import dataclass

WrittenMargin = float | str
"""As a study and its stored plan hold it: a number, or text such as `2%`."""


@dataclass(frozen=True)
class Margin:
    value: float
    relative: bool = False
    """`value` is a percentage of the baseline's mean."""

    @classmethod
    def parse(cls, given: object) -> "Margin":
        text = str(given).strip()
        value, relative = math.nan, text.endswith("%")
        with suppress(ValueError):
            value = float(text.removesuffix("%"))
        if not 0 < value < math.inf:
            raise ValueError("must be a number above 0, or a percentage such as 2%")
        return cls(value, relative)

    @property
    def written(self) -> WrittenMargin:
        return str(self) if self.relative else self.value

    def size(self, baseline: float) -> float:
        """In the metric's units, beside a baseline with this mean."""
        return self.value / 100 * abs(baseline) if self.relative else self.value

    def __str__(self) -> str:
        return f"{self.value:.12g}{'%' if self.relative else ''}"
