"""Numbers as programs print them, and the regular expressions that find a metric's."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from typing import Any

from ablations.tasks.reported_metrics import names_on_test
from lightning_modules.errors import SettingError

NOT_FINITE = r"(?i:nan|inf(?:inity)?)\b"
# It takes `0,35`, `91/100` and `1.2k` whole, so that none is read as its first digits.
NUMBER = rf"[-+−]?(?:{NOT_FINITE}|\.?\d(?:[\d.,/]*\d)?(?:\.?[eE][-+]?\d+|[kKM]\b)?)"
NAN_STAND_IN = "98765.43210"
"""Takes the place of `nan` and `inf` before a user's pattern, which may know only digits."""

_WRAPPER = r"""["'\[]?(?:(?:tensor|[aA]rray|np\.float\d+)\(\[?)?"""
_LAST_WORD = r"[^\s,;|}]+(?=[ \t]*(?:[,;|}]|$))|(?<=[ \t])$"
_FULL_NUMBER = r"[-+−]?(?:\d{1,3}(?:,\d{3})+\.\d+|\d*\.\d+|\d+(?=[eE][-+]?\d))(?:[eE][-+]?\d+)?"
_NO_NUMBER = r"(?i:none|null|n/?a|undefined)\b"
_PLAIN_VALUE = (
    rf"[-+−]?(?:{NOT_FINITE}|[\d,]*\.\d|\d+[eE][-+]?\d)|{_NO_NUMBER}"
    r"|[-+−]?\d+%?(?:[ \t]*(?:[,;│)]|(?<!%)\||$)|[ \t]+[\w/]+[ \t:=]+[-\d])"
)
"""After a name and a space. A whole number must end its field, unlike in `loss 3 times`."""
_SYNTAX = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]])*\]|\(\?P<\w+>|\(\?|[()]")


def as_number(text: str) -> float | None:
    text = text.strip().removesuffix("%").replace("−", "-")
    try:
        return float(text.replace(",", "") if re.fullmatch(r"-?\d+(,\d{3})+\.\d+", text) else text)
    except ValueError:
        return None


def rounds_to(value: float, text: str) -> bool:
    """Whether a number may have been printed so. Lightning's bar pads three digits with zeros."""
    printed = as_number(text)
    if printed is None or not (math.isfinite(value) and math.isfinite(printed)):
        return repr(value) == repr(printed)
    digits = Decimal(re.sub(r"[^\d.eE-]", "", text)).as_tuple()
    is_near = abs(value - printed) <= 0.51 * 10.0 ** int(digits.exponent)
    return is_near or float(f"{value:.3g}") == printed


def checked_patterns(
    patterns: Mapping[str, Any], metrics: Collection[str], benchmarks: Iterable[str]
) -> dict[str, str]:
    known = [x for name in metrics for x in (name, *names_on_test(name))]
    known += [f"{benchmark}/{name}" for benchmark in benchmarks for name in metrics]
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


def usual_pattern(name: str) -> re.Pattern[str]:
    """`val_loss: 0.3`, `val_loss=0.3`, `Val loss 0.3`, or a table's line with two cells.

    After `:` or `=`, it also finds a word in the number's place.
    """
    words = (
        f"[{x[0].lower()}{x[0].upper()}]{re.escape(x[1:])}"
        if re.match("[A-Za-z].", x)
        else re.escape(x)
        for x in name.split("_")
    )
    spelled = "[_ ]".join(words)
    # The name comes first, since a search for a literal is many times as fast.
    start = rf"{spelled}(?<![\w/.-]{spelled})"
    assigned = rf"""["']?[ \t]*[:=][ \t]*{_WRAPPER}"""
    plain = rf"[ \t]+(?:[│|][ \t]+)?(?={_PLAIN_VALUE})"
    return re.compile(rf"{start}(?:{assigned}|{plain})({NUMBER}|{_LAST_WORD})", re.MULTILINE)


def widened_pattern(pattern: str) -> re.Pattern[str]:
    """With a group that also takes what its author did not expect, such as -0.5, 1e-05 or None.

    Otherwise an earlier line, or a number's first digits, would pass for the final value.
    """
    opened: list[re.Match[str]] = []
    for token in _SYNTAX.finditer(pattern):
        if token[0].startswith("("):
            opened.append(token)
        elif token[0] == ")" and opened and (start := opened.pop())[0] != "(?":
            own = pattern[start.end() : token.start()]
            group = rf"{_FULL_NUMBER}|{own}|-\d+|{_NO_NUMBER}"
            pattern = pattern[: start.end()] + group + pattern[token.start() :]
            break
    return re.compile(pattern, re.MULTILINE)
