"""The places where a program prints one metric, and which of them is its final value.

A name can stand for several things: `best val_loss`, `Train accuracy`, `Val accuracy`. The words
around it sort its mentions into series. If series end differently, the user must choose.
"""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ablations.tasks.command.numbers import (
    NAN_STAND_IN,
    NOT_FINITE,
    NUMBER,
    as_number,
    usual_pattern,
    widened_pattern,
)
from lightning_modules.errors import InputError

MOST_POINTS = 10_000
"""Of a curve that are all kept. After them, it gets a point for each block of output."""
_MOST_SERIES = 50
_CONTEXT = 200
"""Characters on either side of a mention that can say what it is."""
_END_OF_A_BLOCK = 2**14

_SPLITS = {"train": r"train(?:ing)?", "valid": r"val|valid|validation|dev|eval", "test": r"test"}
_SPLIT = re.compile(
    "|".join(rf"(?P<{x}>(?<![a-z])(?:{y})(?![a-z]))" for x, y in _SPLITS.items()), re.IGNORECASE
)
_SELECTED = re.compile(
    r"(?i)\b(best|lowest|highest|prev(?:ious)?|initial|(?:min|max)\w*(?= $))\b(?!.*\d\.\d)"
)
_BEST_FIRST = re.compile(r"(?i)\W*best (epoch|step|iter|model|checkpoint|result)")
_BEST_AFTER = re.compile(r"(?i)[ \t]*[(\[]best\b[^.]*?[)\]]")
_ANOTHER_FOLLOWS = re.compile(rf"[ \t]*(?:-+>|=>|→)[ \t]*{NUMBER}")
_ANOTHER_CELL = re.compile(r"%?[ \t]+(?:[│|(][ \t]*)?[-+]?\d*\.\d+%?[ \t]*(?:[│|)]|$|[-+]?\d*\.\d)")
_WORD_BEFORE = re.compile(r"(?<![\w.])([A-Za-z][\w@-]*)(?:[ =](\d+))?[\]:)|> \t-]+$")
_NUMBERED = re.compile(r"fold|class|label|task|dataset|loader|top|layer|head|member")
_NEUTRAL = re.compile(
    r"(epoch|step|iter(ation)?|batch|round)\S*|final|last|current|end|done|finished|completed?"
    r"|results?|metrics?|scores?|summary|evaluat\w+|validating|info|root|main|at|of|the|with|and"
    r"|got|reached|it|s|secs?|seconds|min"
)
_STEP = re.compile(r"(?i)\b(?:epoch|step|iter(?:ation)?)[ :=\[]*(\d+)")


class Ambiguous(InputError):
    """The output has the score, but the study must say which it is."""


class Mention(NamedTuple):
    text: str
    value: float | None
    line: str
    position: int
    """In characters from the start of the output."""
    lead: str
    """The part of the line before the number."""
    is_one_of_several: bool
    """As in `0.5 -> 0.4` or `[0.5, 0.4]`."""
    heading: str
    """The split that a line above it names, as it is spelled there."""


class CurvePoint(NamedTuple):
    value: float
    printed_step: int | None = None
    skipped: int = 0
    """About how many values before it were not kept."""


@dataclass
class Series:
    first: Mention
    last: Mention
    curve: list[CurvePoint] = field(default_factory=list)
    last_exact: Mention | None = None
    """As `name: 0.3` or `name=0.3`. Another wording, such as `Name 30%`, may mean another thing."""


class Mentions:
    def __init__(self, name: str, pattern: str | None) -> None:
        self.name, self._is_users = name, pattern is not None
        self._pattern = usual_pattern(name) if pattern is None else widened_pattern(pattern)
        self._exact = re.compile(rf"""{re.escape(name)}["']?[ \t]*[:=]""")
        self._names_its_split = bool(_SPLIT.search(name))
        self._series: dict[frozenset[str], Series] = {}
        """The one that was printed last comes last."""
        self._earlier: list[CurvePoint] = []
        self._count = 0

    def scan(self, text: str, start: int, position: int) -> None:
        """`text` is whole lines, which begin at `position`. Those before `start` were scanned."""
        if self._is_users and re.search("nan|inf", text.lower()):
            seen, new = (_with_stand_ins(x) for x in (text[:start], text[start:]))
            text, start = seen + new, len(seen)
        first = 0
        if self._count > MOST_POINTS:
            near_the_end = text.rfind("\n", 0, max(0, len(text) - _END_OF_A_BLOCK)) + 1
            first = near_the_end if self._pattern.search(text, near_the_end) else 0
        found = [x for x in self._pattern.finditer(text, first) if x.start(1) >= start]
        skipped = round(len(found) * len(text) / max(1, len(text) - first)) - 1
        thinned: dict[frozenset[str], CurvePoint] = {}
        on_this_line: tuple[int, frozenset[str]] | None = None
        for match in found:
            line_start = text.rfind("\n", 0, match.start()) + 1
            before = text[max(line_start, match.start() - _CONTEXT) : match.start()]
            after = text[match.end(1) : match.end(1) + _CONTEXT].partition("\n")[0]
            heading = "" if self._is_users else _heading(text, line_start)
            context = self._context(before, after, heading)
            if on_this_line == (line_start, context) and not self._is_users:
                context |= {"again"}
            on_this_line = line_start, context
            mention = _mention(match, before, after, position, heading)
            is_exact = self._is_users or self._exact.match(match[0])
            if not is_exact and _has_a_rival_on_its_line(before, after):
                mention = mention._replace(is_one_of_several=True)
            series = self._series.pop(context, None) or Series(mention, mention)
            series.last, self._series[context] = mention, series
            series.last_exact = mention if is_exact else series.last_exact
            if len(self._series) > _MOST_SERIES:
                del self._series[next(iter(self._series))]
            self._count += 1
            if mention.value is not None and self._count > MOST_POINTS:
                thinned[context] = CurvePoint(mention.value, skipped=skipped)
            elif mention.value is not None:
                step = _STEP.search(before)
                series.curve.append(CurvePoint(mention.value, int(step[1]) if step else None))
        for context in thinned.keys() & self._series.keys():
            self._series[context].curve[2 * MOST_POINTS :] = [thinned[context]]

    def _context(self, before: str, after: str, heading: str) -> frozenset[str]:
        marks = set()
        if _SELECTED.search(before) or _BEST_FIRST.match(before) or _BEST_AFTER.match(after):
            marks.add("selected")
        splits = [x for x in _SPLIT.finditer(before) if not _is_in_a_path(before, x)]
        splits = splits or list(_SPLIT.finditer(heading))
        if splits and not self._names_its_split:
            marks.add(str(splits[-1].lastgroup))
        if not self._is_users and (found := _WORD_BEFORE.search(before[-60:])):
            word = found[1].lower()
            is_known = _SPLIT.fullmatch(word) or _SELECTED.fullmatch(word)
            if found[2] and _NUMBERED.fullmatch(word):
                marks.add(f"{word} {found[2]}")
            elif not (found[2] or is_known or _NEUTRAL.fullmatch(word)):
                marks.add(word)
        return frozenset(marks)

    def resume(self) -> None:
        """The program starts again. Only what it prints from here on can be its final value."""
        self._earlier, self._series = self.curve(), {}

    @property
    def was_printed_earlier(self) -> bool:
        return bool(self._earlier)

    @property
    def last(self) -> Mention | None:
        return next((series.last for series in reversed(self._series.values())), None)

    def _likeliest(self) -> Series | None:
        """On the validation split, or with no word around it; and of those, the latest."""

        def rank(context: frozenset[str]) -> int:
            return 0 if context == {"valid"} else 1 + len(context)

        return self._series[min(reversed(self._series), key=rank)] if self._series else None

    def likeliest(self) -> Mention | None:
        return series.last if (series := self._likeliest()) else None

    def curve(self) -> list[CurvePoint]:
        series = self._likeliest()
        return _spliced(self._earlier, series.curve if series else [])

    def final(self) -> float | None:
        """None if the program never printed a number for it."""
        if (last := self.last) is None:
            return None
        is_prose = not (self._is_users or re.match(NUMBER, last.text))
        if is_prose and not any(series.curve for series in self._series.values()):
            return None
        *others, context = self._series
        rivals = [
            self._series[other].last
            for other in others
            if not _outranks(context, other)
            and not _agree(self._series[other].last, last)
            and not self._is_an_aside(other, context)
        ]
        exact = self._series[context].last_exact
        if exact and exact is not last and exact.value is not None and not _agree(exact, last):
            rivals.append(exact)
        if rivals or last.is_one_of_several:
            raise self._ambiguity([*rivals[-2:], last])
        if last.value is None:
            raise InputError(f"it printed '{last.text[:40]}' for {self.name}, not a plain number")
        return last.value

    def _is_an_aside(self, other: frozenset[str], last: frozenset[str]) -> bool:
        """Beside a plain curve: a sanity check before it, or a note that repeats a value of it."""
        series, aside = self._series[last], self._series[other].last
        if last or other & _SPLITS.keys() or len(series.curve) < 2:
            return False
        is_an_echo = any(point.value == aside.value for point in series.curve)
        return is_an_echo or aside.position < series.first.position

    def _ambiguity(self, mentions: list[Mention]) -> Ambiguous:
        lines = " | ".join(dict.fromkeys(x.line.strip()[-120:] for x in mentions))
        likeliest = self.likeliest() or mentions[-1]
        words = re.split(NUMBER, lead := likeliest.lead)[-1]
        example = re.escape(words).replace("\\ ", " ").replace("'", "''")
        anchor = "^" if words == lead else r"\d"
        if likeliest.heading:
            anchor = rf"{likeliest.heading}[\s\S]*?{anchor}"
        elif words != lead and (splits := list(_SPLIT.finditer(lead))):
            anchor = f"{splits[-1][0]}.*?{anchor}"
        return Ambiguous(
            f"{self.name} could be more than one number in: {lines}. Say which with a pattern, "
            f"such as patterns: {{{self.name}: '{anchor}{example}([\\d.]+)'}}. Finished runs are "
            "then read again, not trained again"
        )


def _with_stand_ins(text: str) -> str:
    return re.sub(rf"(?<![\w/])[-+]?{NOT_FINITE}", NAN_STAND_IN, text)


def _heading(text: str, line_start: int) -> str:
    """From the line that the one here is indented under, or else from the line before it."""
    start = text[line_start : line_start + _CONTEXT]
    depth = len(start) - len(start.lstrip(" \t"))
    above = text[max(0, line_start - 2 * _CONTEXT) : line_start].splitlines()[::-1]
    heading = next((x for x in above if not depth or x[:depth].strip()), "")
    is_a_heading = not re.search(r"\d\.\d", heading) and re.search(r"[:*=-]\s*$", heading)
    found = _SPLIT.search(heading) if is_a_heading else None
    return found[0] if found else ""


def _mention(match: re.Match[str], before: str, after: str, position: int, heading: str) -> Mention:
    text, lead = match[1], before + match.string[match.start() : match.start(1)]
    line = f"{lead}{text}{after}".replace(NAN_STAND_IN, "nan")
    is_listed = lead.endswith("[") and re.match(rf"[, ]+{NUMBER}", after)
    is_one_of_several = bool(is_listed or _ANOTHER_FOLLOWS.match(after))
    # A pattern such as `loss\D*(\S+)` takes the sign before its group can.
    sign = "-" if re.search(r"[\s:=]-$", lead) else ""
    value = math.nan if NAN_STAND_IN in text else as_number(sign + text)
    return Mention(text, value, line, position + match.end(), lead, is_one_of_several, heading)


def _has_a_rival_on_its_line(before: str, after: str) -> bool:
    """As in `loss 0.5 (0.4)`, a table with more columns, or `0.5 loss 0.9 accuracy`."""
    names_follow = re.search(r"\d\.\d+%? $", before) and re.fullmatch(r"%? [A-Za-z]\w*\s*", after)
    return bool(names_follow or _ANOTHER_CELL.match(after))


def _is_in_a_path(text: str, word: re.Match[str]) -> bool:
    """As in `train.py` or `data/test_set`. In `train_loss: 0.1`, it says what the line is about."""
    rest = text[word.end() :]
    return bool(re.match(r"[_/.]\w", rest)) and not re.match(r"[_/]\w+\W{1,4}\d*\.\d", rest)


def _outranks(last: frozenset[str], other: frozenset[str]) -> bool:
    """Whether the series that was printed last is clearly the metric, and the other is not."""
    if last == {"valid"}:
        return "valid" not in other or "selected" in other
    return not last and bool(other & {"train", "selected"})


def _agree(one: Mention, other: Mention) -> bool:
    """As far as both are printed, if that is to three decimals or more."""
    decimals = min(len(x.text.partition(".")[2]) for x in (one, other))
    if one.value is None or other.value is None or decimals < 3 or "e" in one.text + other.text:
        return repr(one.value) == repr(other.value)  # NaN agrees with NaN
    return round(one.value, decimals) == round(other.value, decimals)


def _spliced(earlier: list[CurvePoint], new: list[CurvePoint]) -> list[CurvePoint]:
    """A resumed program repeats what it printed after its last checkpoint, or all of it."""
    if not (earlier and new):
        return earlier or new
    if (step := new[0].printed_step) is not None:
        return [x for x in earlier if x.printed_step is None or x.printed_step < step] + new
    for start in (n for n, point in enumerate(earlier) if point == new[0]):
        overlap = earlier[start : start + len(new)]
        if overlap == new[: len(overlap)]:
            return earlier + new[len(overlap) :]
    return earlier + new
