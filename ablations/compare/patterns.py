"""`NAME=GLOB` arguments, which give each variant its files."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from lightning_modules.errors import InputError


def find_files(arguments: Sequence[str], with_folders: bool = False) -> dict[str, list[Path]]:
    """`NAME=GLOB` arguments -> each variant's files. A name that is repeated gathers its files."""
    variants: dict[str, list[Path]] = {}
    for argument in arguments:
        name, files = _named_files(argument, with_folders)
        variants.setdefault(name, []).extend(files)
    return variants


def _named_files(argument: str, with_folders: bool) -> tuple[str, list[Path]]:
    """A name such as `heads=4` holds an `=`, and so may a path: the split that finds files wins."""
    places = [i for i, character in enumerate(argument) if character == "=" and i]
    if not places:
        raise InputError(
            f"'{argument}' is not NAME=GLOB. Name each variant and quote its pattern, as in "
            "base='out/base.*.txt'."
        )
    for place in places:
        found = _matches(argument[place + 1 :])
        if files := [path for path in found if with_folders or not path.is_dir()]:
            return argument[:place], files
    raise InputError(f"{argument}: no file matches '{argument[places[0] + 1 :]}'.")


def _matches(pattern: str) -> list[Path]:
    # Path's own methods raise on an unknown `~user` or a long name, and refuse absolute patterns.
    pattern = os.path.expanduser(pattern)  # noqa: PTH111
    found = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)  # noqa: PTH110, PTH207
    return [Path(name) for name in sorted(found, key=_natural)]


def _natural(name: str) -> list[str]:
    """seed2 sorts before seed10."""
    return [part.zfill(20) for part in re.split(r"(\d+)", name)]


def refuse_shared_files(references: Sequence[Path], variants: Mapping[str, Sequence[Path]]) -> None:
    """A file counted twice would pass for two seeds that agree."""
    owners: dict[Path, str] = {}
    for name, paths in variants.items():
        for path in paths:
            file = path.resolve()
            if file in (reference.resolve() for reference in references):
                raise InputError(f"'{name}' matches the reference, {path}. Narrow its pattern.")
            if file in owners:
                named = " and ".join(dict.fromkeys([f"'{owners[file]}'", f"'{name}'"]))
                raise InputError(
                    f"{path} is given twice, in {named}. Each file is one seed of one variant."
                )
            owners[file] = name
