"""Groups files into named sets: two parallel files, a table, or the shards of one."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from lightning_modules.data.readers import formats
from lightning_modules.data.readers.file_names import NamedFile
from lightning_modules.data.readers.languages import find_side, language_of, pair_in_name, role_of
from lightning_modules.data.readers.parallel_text import read_parallel
from lightning_modules.data.readers.records import UNNAMED, Part, Reading, languages_needed
from lightning_modules.data.readers.sgml import read_sgml
from lightning_modules.data.readers.split_names import split_in_name
from lightning_modules.data.readers.workbook import read_workbook, sheet_names
from lightning_modules.errors import InputError

_SHARD = re.compile(r"(.*?)[-_.]?(\d+)-of-(\d+)(-[0-9a-f]+)?")
_Sides = list[tuple[str, NamedFile]]


@dataclass(frozen=True)
class FileSet:
    name: str
    files: Sequence[NamedFile]
    parts: Callable[[str], list[Part]]
    """Takes the split. A set's faults are raised only here, so an unused one does no harm."""
    doubtful: bool = False
    """It may well be no data at all, like `notes.txt`, or a test set without references."""


def group_files(files: Sequence[NamedFile], folder: Path, reading: Reading) -> list[FileSet]:
    tables = [file for file in files if file.suffix in formats.BOTH_SIDES]
    groups: dict[str, _Sides] = defaultdict(list)
    loose = []
    for file in files:
        if file.suffix in formats.BOTH_SIDES:
            continue
        if file.suffix not in formats.UNREADABLE and (found := file.side_label(reading.languages)):
            groups[found[0].lower()].append((found[1], file))
        elif file.suffix or (split_in_name(file.name) and not Path(file.stem).suffix):
            loose.append(file)

    pairs = {name: sides for name, sides in groups.items() if len(sides) > 1}
    if pairs and reading.languages is None:
        _infer_languages(pairs, folder, reading)
    sets = table_sets(tables)
    for name, sides in groups.items():
        if not pairs and sides[0][1].suffix:
            loose.append(sides[0][1])  # hin.txt is a table
        elif found_set := _parallel_set(name or folder.name, sides, folder, reading):
            sets.append(found_set)
    taken = {found_set.name.lower() for found_set in sets}
    return sets + [
        FileSet(file.stem, [file], partial(_table_parts, [file]), not split_in_name(file.name))
        for file in loose
        if file.stem.lower() not in taken
    ]


def table_sets(files: Sequence[NamedFile]) -> list[FileSet]:
    shards: dict[tuple[str, str], list[NamedFile]] = defaultdict(list)
    for file in files:
        parent, _, stem = file.stem.rpartition("/")
        if split_in_name(parent) and not split_in_name(stem) and "/" not in parent:
            name = parent
        elif file.suffix in formats.TREES and not split_in_name(file.stem):
            name = "trees"
        else:
            name = match[1] if (match := _SHARD.fullmatch(file.stem)) else file.stem
        is_whole = name == file.stem  # so that train.tsv.gz is no second shard of train.tsv
        shards[name, file.name if is_whole else file.suffix].append(file)

    sets = []
    for (name, _), members in shards.items():
        sheets = sheet_names(members[0].path) if members[0].suffix in formats.WORKBOOK else []
        if len(members) == 1 and len(set(map(split_in_name, sheets)) - {None}) > 1:
            sets += [
                FileSet(sheet, members, partial(_sheet_parts, members[0], sheet))
                for sheet in sheets
            ]
        else:
            sets.append(FileSet(name, members, partial(_table_parts, members)))
    return sets


def _table_parts(files: Sequence[NamedFile], split: str) -> list[Part]:
    totals = [int(match[3]) for file in files if (match := _SHARD.fullmatch(file.stem))]
    if totals and set(totals) != {len(files)}:
        raise InputError(
            f"{files[0].path} is one of {totals[0]} shards, but {len(files)} are there."
        )
    return [
        Part(
            split,
            file.name,
            "row" if file.suffix in formats.COLUMNAR | formats.WORKBOOK else "line",
            partial(formats.read_file, file.path, file.suffix),
        )
        for file in files
    ]


def _sheet_parts(file: NamedFile, sheet: str, split: str) -> list[Part]:
    read = partial(read_workbook, file.path, sheet=sheet)
    return [Part(split, f"{file.name}, sheet {sheet}", "row", read)]


def _role(label: str) -> int | None:
    """Also of a label such as "src.en"."""
    return role_of(label.partition(".")[0])


def _infer_languages(groups: dict[str, _Sides], folder: Path, reading: Reading) -> None:
    name = next((name for name in groups if split_in_name(name) == "train"), next(iter(groups)))
    labels = [label for label, _ in groups[name]]
    found = list(dict.fromkeys(tag for label in labels if (tag := language_of(label))))
    by_role = {_role(label): language_of(label) for label in labels}
    named = pair_in_name(name)
    if len(labels) == 2 and by_role.keys() == {0, 1}:
        if by_role[0] and by_role[1]:
            reading.adopt_languages((by_role[0], by_role[1]), "the files' names")
        reading.languages = reading.languages or UNNAMED
    elif named and set(named) <= set(found):
        reading.adopt_languages(named, f"the name {name}")
    else:
        raise languages_needed(folder, found if len(found) > 1 else labels)


def _parallel_set(name: str, sides: _Sides, folder: Path, reading: Reading) -> FileSet | None:
    languages = reading.languages or UNNAMED
    labels = [label for label, _ in sides]
    fits = []
    for side in (0, 1):
        found = find_side(labels, side, languages)
        # WMT ships each language as both a source and a reference.
        found = [index for index in found if _role(labels[index]) == side] or found
        fits.append([sides[index][1] for index in found])
    files = fits[0] + fits[1]
    if not files:
        return None

    def refuse(message: str, _: str) -> NoReturn:
        raise InputError(f"{folder}: {message}")

    for language, found_files in zip(languages, fits, strict=True):
        if len(found_files) > 1:
            names = " and ".join(file.name for file in found_files)
            return FileSet(
                name, files, partial(refuse, f"{names} could each be {language}. Keep one.")
            )
        if not found_files or fits[0] == fits[1]:
            present = ", ".join(file.name for _, file in sides)
            message = f"there is no file in {language} beside {present}. Check --languages."
            unscored = split_in_name(name) == "test"
            if unscored:
                reading.note(f"{present} is not used: there is no file in {language} beside it.")
            doubtful = unscored or not split_in_name(name)
            return FileSet(name, files, partial(refuse, message), doubtful)

    source, target = files
    reader = read_sgml if source.suffix in formats.SGML else read_parallel
    read = partial(reader, source.path, target.path)
    both = f"{source.name} and {target.name}"
    return FileSet(name, files, lambda split: [Part(split, both, "line", read)])
