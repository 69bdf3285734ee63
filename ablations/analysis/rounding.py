"""How a metric's scores are rounded, once for every table and every claim's evidence."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from statistics import median

from ablations.analysis.scores import JudgedScore
from ablations.analysis.table import Table

MOST_DECIMALS = 6
LARGEST_PLAIN = 1e7
SURVIVORS = "†"


@dataclass(frozen=True)
class Rounding:
    decimals: int

    @classmethod
    def of(cls, table: Table, metric: str) -> "Rounding":
        return cls.for_scores([row.scores[metric] for row in table.rows])

    @classmethod
    def for_scores(cls, scores: Collection[JudgedScore]) -> "Rounding":
        """Enough decimals for two digits of the seeds' typical spread."""
        size = median([abs(score.mean) for score in scores if score.mean] or [1.0])
        spread = median([score.sd for score in scores if score.sd] or [size / 100])
        decimals = 1 - math.floor(math.log10(max(spread, size / 100_000)))
        if decimals == 3 and size >= 1:
            decimals = 2  # as papers print BLEU and perplexity
        return cls(max(decimals, 2 if size < 100 else 0))

    def plain(self, value: float | None, sign: str = "") -> str:
        if value is None:
            return ""
        if value and (self.decimals > MOST_DECIMALS or abs(value) >= LARGEST_PLAIN):
            return f"{value:{sign}.2e}"
        # A bound that rounds to zero keeps its sign, which says whether the interval holds 0.
        return f"{value:{sign if value else ''}.{min(self.decimals, MOST_DECIMALS)}f}"

    def signed(self, value: float | None) -> str:
        return self.plain(value, "+")

    def mean(self, score: JudgedScore) -> str:
        if score.mean is None:
            return "–"
        spread = "" if score.sd is None else f" ± {self.plain(score.sd)}"
        return self.plain(score.mean) + spread + SURVIVORS * score.survivors

    def interval(self, score: JudgedScore) -> str:
        return "" if score.low is None else f"[{self.signed(score.low)}, {self.signed(score.high)}]"

    def difference(self, score: JudgedScore) -> str:
        return f"{self.signed(score.delta)} {self.interval(score)}".strip()
