"""The variants that a study's `parts` and `design` stand for."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from ablations.study.changes import Layer, flatten, layered
from ablations.study.loader import Study
from lightning_modules.errors import InputError


class Designed(NamedTuple):
    name: str
    parts: list[str]
    against: str | None = None


def designed_rows(study: Study) -> Iterator[Designed]:
    parts, designs = list(study.file.parts), study.file.design or ["add-one"]
    if study.file.design and not parts:
        raise InputError(f"{study.document.place('design')}: a design needs 'parts:' to combine.")
    has_singles = "add-one" in designs or "factorial" in designs
    if has_singles:
        yield from (Designed(f"with {part}", [part]) for part in parts)
    for size in range(2, len(parts) + 1) if "factorial" in designs else ():
        yield from (Designed(f"with {' + '.join(x)}", list(x)) for x in combinations(parts, size))
    if "cumulative" in designs:
        # Beside add-one, whose names are taken, and whose first variant is this one's first too.
        word, first = ("up to", 1) if has_singles else ("with", 0)
        names = [f"with {parts[0]}", *(f"{word} {part}" for part in parts[1:])]
        for n in range(first, len(parts)):
            yield Designed(names[n], parts[: n + 1], names[n - 1] if n else None)
    if "leave-one-out" in designs:
        yield Designed("all", parts)
        for part in parts:
            yield Designed(f"without {part}", [x for x in parts if x != part], "all")


def changes_of(study: Study, parts: list[str]) -> Layer:
    """Where two parts set one key, the later holds."""
    changes: Layer = {}
    for part in parts:
        changes = layered(changes, flatten(study.document, ("parts", part), study.file.parts[part]))
    return changes
