"""A program's scores, from its `metrics.json` or from what it prints."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ablations.tasks.contract import Evaluation
from ablations.tasks.reported import evaluation_of, names_on_test
from lightning_modules.errors import InputError, SettingError

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# It takes `0,35` and `91/100` whole, so that neither is read as its first digits.
_NUMBER = r"[-+−]?(?:(?i:nan|inf(?:inity)?)\b|\.?\d(?:[\d.,/]*\d)?(?:\.?[eE][-+]?\d+)?)"
_WRAPPER = r"""["'\[]?(?:(?:tensor|[aA]rray|np\.float\d+)\(\[?)?"""


def checked_patterns(patterns: Any, metrics: Iterable[str]) -> dict[str, str]:
    known = [x for name in metrics for x in (name, *names_on_test(name))]
    for name, pattern in patterns.items():
        if name not in known:
            raise SettingError(f"patterns: '{name}' is not one of the metrics.", "patterns")
        try:
            groups = re.compile(pattern).groups
        except (re.error, TypeError) as error:
            raise SettingError(
                f"patterns.{name} is no regular expression: {error}.", "patterns"
            ) from None
        if groups != 1:
            cause = f"patterns.{name} must have one (group), around the number; it has {groups}."
            raise SettingError(cause, "patterns")
    return dict(patterns)


def pattern_of(name: str, patterns: Mapping[str, str]) -> re.Pattern[str]:
    usual = rf"""(?<![\w/.-]){re.escape(name)}["']?[ \t]*[:=][ \t]*{_WRAPPER}({_NUMBER})"""
    return re.compile(patterns.get(name, usual), re.MULTILINE)


def readable(output: bytes) -> str:
    """A progress bar's line is as it was drawn last."""
    lines = _COLOUR.sub("", output.decode(errors="replace")).split("\n")
    return "\n".join(map(_last_drawn, lines))


def _last_drawn(line: str) -> str:
    # Only a redrawing is dropped; other text may share the line with a bar.
    shapes: dict[str, str] = {}
    for drawn in filter(str.strip, reversed(line.split("\r"))):
        shapes.setdefault(re.sub(r"[^A-Za-z_]", "", drawn), drawn)
    return "\n".join(reversed(shapes.values()))


def as_number(text: str | None) -> float | None:
    text = (text or "").strip().removesuffix("%").replace("−", "-")
    try:
        return float(text.replace(",", "") if re.fullmatch(r"-?\d+(,\d{3})+\.\d+", text) else text)
    except ValueError:
        return None


def _flattened(value: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, inner in value.items():
        if isinstance(inner, dict):
            yield from _flattened(inner, f"{prefix}{name}.")
        else:
            yield prefix + name, inner


def _written(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"its metrics.json is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise InputError('its metrics.json must be an object, such as {"val_loss": 0.3}')
    return dict(_flattened(value))


def _number_in_file(name: str, value: Any) -> float:
    number = float(value) if isinstance(value, int | float) else as_number(str(value))
    if number is None:
        raise InputError(f"its metrics.json has {json.dumps(value)[:40]} for {name}, not a number")
    return number


def read_scores(
    metrics: Iterable[str], patterns: Mapping[str, str], metrics_file: Path, output: str
) -> dict[str, Evaluation]:
    """The test split has the metrics that the program gave for it, if any."""
    written = _written(metrics_file)

    def find(names: list[str]) -> float | list[float] | None:
        for name in (x for x in names if x in written):
            if isinstance(values := written[name], list) and values:
                return [_number_in_file(name, x) for x in values]
            return _number_in_file(name, values)
        for name in names:
            for text in pattern_of(name, patterns).findall(output)[-1:]:
                if (number := as_number(text)) is None:
                    raise InputError(f"it printed '{text[:40]}' for {name}, not a plain number")
                return number
        return None

    evaluations = {}
    for split in ("valid", "test"):
        found = {x: find([x] if split == "valid" else names_on_test(x)) for x in metrics}
        if split == "valid" and (absent := [name for name, x in found.items() if x is None]):
            there = f"its metrics.json has only {', '.join(written)[:200]}" if written else ""
            raise InputError(
                f"it printed no '{absent[0]}: NUMBER', and {there or 'it wrote no metrics.json'}"
            )
        examples = {name: x for name, x in found.items() if isinstance(x, list)}
        scores = {name: x for name, x in found.items() if isinstance(x, float)}
        scores |= {name: _mean(values) for name, values in examples.items()}
        if scores:
            evaluations[split] = evaluation_of(
                {x: scores[x] for x in found if x in scores}, examples
            )
    return evaluations


def _mean(values: list[float]) -> float:
    return math.fsum(values) / len(values) if all(map(math.isfinite, values)) else math.nan
