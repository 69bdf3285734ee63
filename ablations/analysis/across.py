"""Whether a variant's finding is the same in every setting."""

from collections.abc import Sequence
from typing import Literal

from ablations.analysis.scores import JudgedScore

Across = Literal["holds", "flips", "open"]


def across(scores: Sequence[JudgedScore | None]) -> Across:
    """None stands for a setting that lacks the variant."""
    verdicts = {score and score.verdict for score in scores}
    if {"better", "worse"} <= verdicts:
        return "flips"
    return "holds" if verdicts in ({"better"}, {"worse"}, {"equivalent"}) else "open"
