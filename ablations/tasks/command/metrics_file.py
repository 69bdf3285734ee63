"""A JSON object of scores, where a list may hold a value for each example or for each epoch."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import fmean, pvariance
from typing import Any

from ablations.tasks.command.mentions import Ambiguous
from ablations.tasks.command.numbers import as_number
from ablations.tasks.reported_metrics import is_printed_as
from lightning_modules.errors import InputError

LISTS = ("examples", "history")
_STEPS = re.compile(r"(?i)(.*[._-])?(epoch|step|iter(ation)?)s?")
_OF_TRAINING = re.compile(r"(?i)(.*\.)?(train\w*|lr|learning_rate)")
_SMOOTH = 0.6
"""Von Neumann's ratio is near 2 for values in no order, and near 0 for a curve."""


def flattened(
    value: Mapping[str, Any], prefix: str = "", benchmarks: Sequence[str] = ()
) -> Iterator[tuple[str, Any]]:
    """What is nested in a benchmark is `arc/accuracy`, and in anything else `other.accuracy`."""
    for name, inner in value.items():
        if isinstance(inner, dict):
            yield from flattened(inner, f"{name}/" if name in benchmarks else f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", inner


def number_in_file(name: str, value: Any, file: str) -> float:
    number = float(value) if isinstance(value, int | float) else as_number(str(value))
    if number is None:
        raise InputError(f"its {file} has {json.dumps(value)[:40]} for {name}, not a number")
    return number


def is_history(
    name: str,
    values: Sequence[float],
    printed: Sequence[float],
    neighbours: Mapping[str, Any],
    file: str,
) -> bool:
    """`neighbours` are the file's other entries, and the program's arguments."""
    if len(set(values)) == 1:
        return len(printed) == len(values) > 1 and is_printed_as(values[0], printed[-1])
    if len(printed) > 1 and len(printed) >= len(values) / 2:
        ends = zip(reversed(values), reversed(printed), strict=False)
        if all(is_printed_as(*pair) for pair in ends):
            return True
    steps = [x for key, x in neighbours.items() if _STEPS.fullmatch(key)]
    if any(isinstance(x, list) and len(x) == len(values) == len(set(map(str, x))) for x in steps):
        return True
    if printed and is_printed_as(fmean(values), printed[-1]):
        return False
    if set(values) <= {0, 1}:
        return False
    bare = re.sub(r"(?i)^val(id(ation)?)?[_/]", "", name)
    of_training = [
        x for key, x in neighbours.items() if _OF_TRAINING.fullmatch(key) or key == bare != name
    ]
    signs = {
        "the program printed its last value": printed and is_printed_as(values[-1], printed[-1]),
        "it has as many values as there are epochs": len(values) in steps,
        "it is as long as a list about training": any(
            isinstance(x, list) and len(x) == len(values) for x in of_training
        ),
        "it changes smoothly": _is_a_curve(values),
    }
    if sign := next((sign for sign, holds in signs.items() if holds), None):
        raise Ambiguous(
            f"the list for {name} in its {file} may be a history, since {sign}. Add "
            "'lists: history' to the study to take its last value, or 'lists: examples' if it has "
            "a value for each example. Finished runs are then read again, not trained again"
        )
    return False


def _is_a_curve(values: Sequence[float]) -> bool:
    finite = list(filter(math.isfinite, values))
    if len(set(finite)) < 3:
        return False
    jumps = [after - before for before, after in pairwise(finite)]
    is_monotonic = max(jumps) < 0 or min(jumps) > 0
    return is_monotonic or fmean(x * x for x in jumps) < _SMOOTH * pvariance(finite)
