"""The user's files that go into an export, each under the path that it had."""

import os
import shlex
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from ablations.records.plan import Plan, Setup
from ablations.store.archive import plans_in
from ablations.store.files import read_json
from ablations.store.sources import kept_files, source_folder
from ablations.store.store import Store


class CodeFile(NamedTuple):
    place: str
    kept: Path
    """Its copy in the store, as it was run."""
    is_named: bool
    """By the study. The others are imported, and may hold what was never meant to be shared."""


def is_shipped(plan: Plan) -> bool:
    source = Path(plan.source)
    return shlex.split(plan.command)[2:3] == [source.stem] and "studies" in source.parts


def plugin_hashes(plan: Plan) -> dict[str, str]:
    """Each fingerprint, with a reference that has it."""
    setups = [setup for own in plans_in(plan) for setup in own.setups()]
    return {hashed: reference for setup in setups for reference, hashed in setup.plugins.items()}


def is_named(hashed: str) -> bool:
    """A file that a function only uses is a plug-in by no name but its module's own."""
    return not hashed.startswith("__name__@")


def plugin_files(store: Store, hashed: str) -> list[Path]:
    """The one that the study names comes first."""
    folder = source_folder(store, hashed)
    return [folder / name for name in read_json(folder / "index.json") or []]


def code_files(store: Store, plan: Plan) -> Iterator[CodeFile]:
    for own in plans_in(plan):
        for setup in own.setups():
            for name, kept in kept_files(store, setup).items():
                place = os.path.normpath(Path(own.source).parent / name)
                yield CodeFile(place, kept, _names(setup, name))
    for hashed, reference in plugin_hashes(plan).items():
        files, named = plugin_files(store, hashed), reference.rpartition(":")[0]
        if named.endswith(".py") and files:
            names = [path.relative_to(source_folder(store, hashed)) for path in files]
            top = Path(named).parents[len(names[0].parts) - 1]
            for within, kept in zip(names, files, strict=True):
                yield CodeFile(str(top / within), kept, kept == files[0] and is_named(hashed))


def _names(setup: Setup, file: str) -> bool:
    """Whether a program's command or its `sources` do."""
    words = setup.training_identity["words"]
    module = file.removesuffix(".py").removesuffix("/__main__").removeprefix("src/")
    parts = {
        os.path.normpath(part.replace("\0here\0/", "").strip("'\"[]"))
        for word in words
        for part in word.replace("=", " ").replace(",", " ").split()
    }
    globs = [os.path.normpath(x).replace("**/", "") for x in setup.config["sources"]]
    is_listed = any(fnmatch(file, x) or file.startswith(f"{x}/") for x in globs)
    return is_listed or not {file, module.replace("/", ".")}.isdisjoint([*words, *parts])
