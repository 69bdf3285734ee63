"""What every reader takes and gives."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lightning_modules.errors import InputError

UNNAMED = ("source", "target")
"""The languages of a corpus that names none."""

SAMPLE_ROWS = 200
"""A table's separator, sheet and header are found from this many of its first rows."""

Row = tuple[int, list[str]]
"""A table's cells, after the number of their line."""
HasHeader = Callable[[Sequence[Row]], bool]
"""Whether a table's first rows hold the header that its reader is looking for."""


class TypedCell(str):
    """The text of a value that was stored as a number, a date or a truth value."""


class NumberedPair(NamedTuple):
    """A pair as it stands in its file."""

    number: int
    source: str
    target: str


@dataclass
class Reading:
    """What the readers of one corpus share: its languages, once known, and what they guessed."""

    languages: tuple[str, str] | None
    encoding: str | None = None
    """Of the files that are not UTF-8. Unset, it is detected."""
    notes: list[str] = field(default_factory=list)

    def note(self, message: str) -> None:
        if message not in self.notes:
            self.notes.append(message)

    def adopt_languages(self, languages: tuple[str, str], reason: str) -> tuple[str, str]:
        """Adopts the languages that the data suggests, unless they are known already."""
        if self.languages is None:
            self.languages = languages
            self.note(
                f"Translating {languages[0]} to {languages[1]}, going by {reason}. "
                "Set --languages to choose."
            )
        return self.languages


@dataclass(frozen=True)
class Part:
    """A file, or two parallel ones, in a split."""

    split: str
    name: str
    unit: str
    """What a record's number counts: "line" or "row"."""
    read: Callable[[Reading], Iterator[NumberedPair]]


class Tally:
    """Counts places in a file, and keeps the first few for a message."""

    SHOWN = 10

    def __init__(self, unit: str = "line") -> None:
        self.unit = unit
        self.count = 0
        self.first: list[int] = []

    @staticmethod
    def of(numbers: Iterable[int], unit: str = "line") -> "Tally":
        tally = Tally(unit)
        for number in numbers:
            tally.add(number)
        return tally

    def add(self, number: int) -> None:
        self.count += 1
        if len(self.first) < self.SHOWN:
            self.first.append(number)

    def __bool__(self) -> bool:
        return self.count > 0

    def __str__(self) -> str:
        rest = self.count - len(self.first)
        numbers = ", ".join(map(str, self.first)) + (f" and {rest:,} more" if rest else "")
        return f"{self.unit}{'' if self.count == 1 else 's'} {numbers}"


def filled(cells: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def listed(names: Sequence[str], most: int = 8) -> str:
    rest = len(names) - most
    return ", ".join(names[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def excerpt(text: str, length: int = 40) -> str:
    """A user's text, short and with control characters escaped, for a message."""
    return repr(text if len(text) <= length else text[: length - 1] + "…")


def languages_needed(place: object, found: list[str]) -> InputError:
    source = "en" if "en" in found else found[0]
    pair = [source, next((tag for tag in found if tag != source), "de")]
    return InputError(
        f"{place} holds {', '.join(found)}. Say which is the source and which the target, "
        f"as in --languages {(',' if '-' in ''.join(pair) else '-').join(pair)}."
    )
