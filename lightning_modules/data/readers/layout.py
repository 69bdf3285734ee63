"""Which files of a folder make up which split, going by their names alone."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from lightning_modules.data.readers.files import COMPRESSION_SUFFIXES
from lightning_modules.data.readers.languages import find_sides
from lightning_modules.data.readers.parallel import read_parallel
from lightning_modules.data.readers.records import Part, Reading
from lightning_modules.data.readers.split_names import assign_splits
from lightning_modules.errors import InputError


def find_parts(
    path: Path, chosen: Mapping[str, str | None], reading: Reading
) -> tuple[list[Part], list[Path]]:
    if not path.is_dir():
        raise InputError(f"{path} is not a folder.")
    if reading.languages is None:
        raise InputError(
            "Say which language is the source and which the target: --languages en-de."
        )
    groups: dict[str, dict[str, Path]] = defaultdict(dict)
    for file in sorted(path.iterdir()):
        name = file.stem if file.suffix in COMPRESSION_SUFFIXES else file.name
        stem, _, label = name.rpartition(".")
        groups[stem][label] = file
    sets = {}
    for stem, files in groups.items():
        if sides := find_sides(list(files), reading.languages, path):
            sets[stem] = [list(files.values())[side] for side in sides]
    if not sets:
        raise InputError(f"{path} holds no parallel files in {' and '.join(reading.languages)}.")
    splits = assign_splits(list(sets), chosen, path, reading)
    parts = [
        Part(
            split,
            " and ".join(f.name for f in sets[name]),
            "line",
            partial(read_parallel, *sets[name]),
        )
        for split, name in splits.items()
    ]
    return parts, [file for name in splits.values() for file in sets[name]]
