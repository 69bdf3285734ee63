"""What a metric's name says about its direction."""

import re
from typing import Literal

Goal = Literal["min", "max"]

LOWER = re.compile(
    r"loss|err(or)?s?|perplexity|ppl|nll|bp[bcd]|[cwt]er|r?mse|mae|mape|ece|fid|brier|regret"
    r"|(run)?time|seconds|duration|latency|memory"
)
HIGHER = re.compile(
    r"acc(uracy)?|(sacre)?bleu\d?|chrf|comet|rouge\w?|meteor|f1|precision|recall|auc|auroc|map"
    r"|m?iou|dice|r2|mrr|ndcg|psnr|ssim|reward|return|throughput"
)


def guess_goal(name: str) -> Goal | None:
    """None if the name says nothing, or both."""
    words = _words(name)
    # "Negative loss" and "steps per second" turn a word's meaning round.
    if {"neg", "negative", "per"} & set(words):
        return None
    lower, higher = (any(map(kind.fullmatch, words)) for kind in (LOWER, HIGHER))
    return None if lower == higher else "min" if lower else "max"


def is_perplexity(name: str) -> bool:
    words = _words(name)
    return ("perplexity" in words or "ppl" in words) and "log" not in words


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower())
