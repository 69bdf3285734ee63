"""Which two of a table's named columns, or an object's keys, hold the pair."""

import re
from collections.abc import Sequence
from pathlib import Path

from lightning_modules.data.readers.languages import (
    closeness,
    find_sides,
    is_key,
    language_of,
    role_of,
)
from lightning_modules.data.readers.records import UNNAMED, Reading, excerpt, languages_needed
from lightning_modules.errors import InputError


def named_languages(labels: Sequence[str]) -> list[str]:
    """In the labels' order, without repeats."""
    tags = [language_of(label) for label in labels]
    tags_of_text = [tag for tag, label in zip(tags, labels, strict=True) if not is_key(label)]
    return list(dict.fromkeys(tag for tag in tags_of_text if tag))


def names_both_sides(
    labels: Sequence[str], languages: tuple[str, str] | None, place: object
) -> bool:
    if languages is None and len(named_languages(labels)) > 1:
        return True
    return find_sides(labels, languages or UNNAMED, place) is not None


def choose_columns(labels: Sequence[str], place: str, reading: Reading) -> tuple[int, int]:
    """Takes the corpus's languages from the labels, if they are still unknown."""
    file_name = re.sub(r":\d+$", "", Path(place).name)
    if reading.languages is None:
        found = named_languages(labels)
        if len(found) > 2:
            raise languages_needed(place, found)
        if len(found) == 2:
            first = next(label for label in labels if language_of(label) == found[0])
            if any(role_of(word) == 1 for word in first.replace("_", " ").split()):
                found.reverse()
            reading.adopt_languages((found[0], found[1]), f"the names in {file_name}")
    sides = find_sides(labels, reading.languages or UNNAMED, place)
    if sides is None:
        wanted = " and ".join(reading.languages or ("two languages, or source", "target"))
        have = ", ".join(excerpt(label) for label in labels[:12] if label.strip()) or "no names"
        raise InputError(
            f"{place}: expected {wanted}, but found {have}. Check --languages and the names."
        )
    reading.languages = reading.languages or UNNAMED
    for index, language in zip(sides, reading.languages, strict=True):
        if reading.languages != UNNAMED and not closeness(labels[index], language):
            reading.note(f"{file_name}: took {excerpt(labels[index])} to be {language}.")
    if any(label.strip().lower() == "split" for label in labels):
        reading.note(f"{file_name}: the column 'split' is not used. Give each split its own file.")
    return sides


def choose_fields(paths: Sequence[Sequence[str]], place: str, reading: Reading) -> tuple[int, int]:
    """For nested rows, where a field is a path of keys such as ("translation", "en")."""
    leaves = [path[-1] for path in paths]
    nested = named_languages([path[-1] for path in paths if len(path) > 1])
    if reading.languages is None and len(nested) > 1:
        raise languages_needed(place, nested)  # such keys are in alphabetical order
    if len(set(leaves)) == len(leaves) and names_both_sides(leaves, reading.languages, place):
        return choose_columns(leaves, place, reading)
    return choose_columns([".".join(path) for path in paths], place, reading)
