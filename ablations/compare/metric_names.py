"""What a metric's name says about its direction."""

import re
from typing import Literal

Goal = Literal["min", "max"]

_LOWER = re.compile(
    r"loss|err(or)?s?|perplexity|ppl|nll|ce|bce|xent|crossentropy|logloss|bp[bcd]|[cwte]er"
    r"|r?ms(l?e)|mae|s?mape|ece|fid|lpips|brier|regret|(run|wall)?time|seconds|duration|latency"
    r"|memory"
)
_HIGHER = re.compile(
    r"acc(uracy)?\d*|(sacre)?bleu\d?|chrf|comet|rouge\w?|meteor|bertscore|f1|precision|recall|auc"
    r"|auroc|auprc|map\d*|m?iou|dice|r2|mrr|ndcg|psnr|ssim|reward|return|throughput|correct|em"
    r"|mcc|matthews|spearmanr?|pearsonr?"
)
_PHRASES = {
    r"cross entropy": "ce",
    r"bits per (byte|char(acter)?|dim)": "bpb",
    r"negative log likelihood": "nll",
    r"exact match|(success|win) rate|pass (at )?\d+": "accuracy",
    r"(tokens|samples|examples|images|steps) per (s|sec|second)": "throughput",
}
_TURNING = re.compile(
    r"neg|negative|minus|inv|inverse|non?|not|per|delta|diff(erence)?|change|gap|drop|gain|lost"
    r"|decrease|increase|reduction|improvement|degradation|ratio|rank|std|stderr|stdev|sd|se|sem"
    r"|var|variance|forget(ting)?|attack|survival|free|saved"
)
"""Anywhere in a name, these can turn its meaning round."""
_QUALIFIER = re.compile(
    r"\w*\d\w*|\w{1,2}|train(ing)?|val(id(ation)?)?|dev|test|eval|holdout|ood|set|split|on|at|top"
    r"|mean|avg|average|median|best|last|final|min|max|total|epoch|step|ema|norm|macro|micro"
    r"|weighted|score|rate|value|pct|percent(age)?|sec|minutes|hours|[mg]ib|matched|mismatched"
    r"|corr(elation|coef)?|cifar|imagenet|mnist|coco|glue|[mq]nli|cola|rte|mrpc|qqp|squad|mmlu"
    r"|arc|piqa|hellaswag|lambada|wikitext"
)
"""Words that may follow a metric's without making another metric of it, as in `acc_top5`."""
_SPLIT = r"train(ing)?|val(id(ation)?)?|dev|test|eval|final|best|mean|avg|average"
_BENCHMARK = re.compile(
    rf"(({_SPLIT}) )*(arc|piqa|siqa|hellaswag|winogrande|wsc|boolq|copa|obqa|openbookqa|sciq|race"
    r"|csqa|commonsenseqa|triviaqa|truthfulqa|gpqa|mmlu|mmmu|bbh|agieval|gsm8k|math|aime|ifeval"
    r"|humaneval|mbpp|blimp|squad|(super)?glue|[amqsxw]nli|cola|rte|mrpc|qqp|sst|stsb?)\d*"
    rf"( ({_SPLIT}|easy|challenge|pro|diamond|(mis)?matched|mm|[bcem]|(mc|v)?\d+|\d*shot|score))*"
)
"""Benchmarks that everybody reports as an accuracy or the like. LAMBADA may be a perplexity."""
_GENERIC = re.compile(rf"(({_SPLIT}|score|value|result|metric) ?)+")


def is_generic(name: str) -> bool:
    """Whether the name, like `score` or `test`, leaves open what was measured."""
    return bool(_GENERIC.fullmatch(" ".join(_words(name))))


def usual_goal(name: str) -> Goal | None:
    """Where nothing else gives a direction: a `score` is to be high, as is a negated error."""
    rest = re.sub(r"(?i)^(minus|neg(ative)?)[_ ]", "", name)
    if rest != name:
        return "max" if goal_in_name(rest) == "min" else None
    return "max" if is_generic(name) and "score" in _words(name) and name[0].isalpha() else None


def goal_in_name(name: str) -> Goal | None:
    """None unless the name leaves no doubt.

    The last noun says what is measured: `mnli_acc` is an accuracy, but `acc_deficit` is not. What
    follows a slash or a bracket, as in `Accuracy/mnli`, only says where it was measured.
    """
    if re.search(r"(^|/)\s*(1|100)?\s*[-−Δ]|Δ", name):  # as in "1 - accuracy"
        return None
    if _BENCHMARK.fullmatch(" ".join(_words(name))):
        return "max"
    goals: set[Goal | None] = set()
    for part in re.split(r"[/(\[,]", name):
        is_after_metric = False
        for word in _words(part):
            if _LOWER.fullmatch(word) or _HIGHER.fullmatch(word):
                goals.add("min" if _LOWER.fullmatch(word) else "max")
                is_after_metric = True
            elif _TURNING.fullmatch(word) or (is_after_metric and not _QUALIFIER.fullmatch(word)):
                return None
    return goals.pop() if len(goals) == 1 else None


def is_perplexity(name: str) -> bool:
    words = _words(name)
    is_derived = "log" in words or any(map(_TURNING.fullmatch, words))
    return ("perplexity" in words or "ppl" in words) and not is_derived


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name).lower()
    text = " ".join(re.findall(r"[a-z0-9]+", spaced))
    for phrase, word in _PHRASES.items():
        text = re.sub(rf"\b({phrase})\b", word, text)
    return text.split()
