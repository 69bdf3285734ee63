"""Where a corpus comes from: the demo pair, files on disk or the Hub."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lightning_modules.data import demo
from lightning_modules.data.config import DataConfig
from lightning_modules.data.hub import download_parts
from lightning_modules.data.readers import formats, sgml
from lightning_modules.data.readers.file_names import NamedFile
from lightning_modules.data.readers.file_sets import FileSet, group_files
from lightning_modules.data.readers.layout import NOT_DATA, find_parts
from lightning_modules.data.readers.lines import open_text
from lightning_modules.data.readers.records import UNNAMED, NumberedPair, Part, Reading, listed
from lightning_modules.data.readers.split_names import split_in_name
from lightning_modules.data.readers.treebank import TREE_LANGUAGES
from lightning_modules.errors import InputError


@dataclass(frozen=True)
class Origin:
    """A corpus that is found but not yet read."""

    name: str
    parts: list[Part]
    reading: Reading
    files: list[Path]
    """Everything that the parts read."""


def locate(config: DataConfig) -> Origin:
    if config.path is not None and config.hub is not None:
        raise InputError("Set data.path or data.hub, not both.")
    if config.path is None and config.hub is None:
        parts = [Part(split, "demo", "row", partial(_read_demo, split)) for split in demo.SIZES]
        languages = TREE_LANGUAGES if config.languages == TREE_LANGUAGES else demo.LANGUAGES
        return Origin("demo", parts, Reading(languages), [Path(demo.__file__)])

    if config.languages and config.languages[0].lower() == config.languages[1].lower():
        raise InputError(
            f"Both languages are {config.languages[0]}. Give the sides' names, such as src-tgt."
        )
    reading = Reading(config.languages, config.encoding)
    if config.hub is not None:
        parts, files = download_parts(config, reading)
        return Origin(config.hub.rpartition("/")[2], parts, reading, files)
    path = Path(config.path or "")
    parts, files = find_parts(path, config.chosen_splits(), reading)
    return Origin(corpus_name(path), parts, reading, files)


def locate_test_set(path: Path, reading: Reading) -> Origin:
    """`path` is a file, a folder, or what the names of a set's files start with."""
    is_trees = reading.languages == TREE_LANGUAGES
    if path.is_file():
        parts, files = find_parts(path, {}, reading)
        parts = [part for part in parts if part.split == "test"] or parts
        if len({part.split for part in parts}) > 1:
            raise InputError(f"{path} has several splits, and none is the test split.")
    else:
        found = _test_set(path, reading)
        parts, files = found.parts("test"), [file.path for file in found.files]
    if any((NamedFile.of(x, x.parent).suffix in formats.TREES) != is_trees for x in files):
        raise InputError(f"{path} must hold {'trees' if is_trees else 'text'}, as the corpus does.")
    return Origin(corpus_name(path), parts, reading, files)


def _test_set(path: Path, reading: Reading) -> FileSet:
    folder, start = (path, "") if path.is_dir() else (path.parent, f"{re.escape(path.name)}[-_.]")
    paths = (x for x in sorted(folder.glob("*")) if re.match(start, x.name) and x.is_file())
    files = [NamedFile.of(x, folder) for x in paths if not NOT_DATA.fullmatch(x.name)]
    if not (files or path.exists()):
        raise InputError(f"there is no {path}.")
    sets = group_files(files, folder, reading)
    sets = [x for x in sets if not x.doubtful] or sets
    sets = [x for x in sets if start and x.name.lower() == path.name.lower()] or sets
    # Of a whole corpus, but not of WMT's folder of test sets.
    if any(split_in_name(x.name) == "train" for x in sets):
        sets = [x for x in sets if split_in_name(x.name) == "test"] or sets
    if not sets:
        raise InputError(f"{path} holds no corpus in {' and '.join(reading.languages or UNNAMED)}.")
    if len(sets) > 1:
        names = listed([x.name for x in sets])
        raise InputError(f"{path} holds {names}. Name one, as in {folder / sets[0].name}.")
    return sets[0]


def sgml_documents(part: Part, reading: Reading) -> list[str]:
    """The document of each pair. Empty for the formats that have none."""
    if not (isinstance(part.read, partial) and part.read.func is sgml.read_sgml):
        return []
    return [document for document, _ in sgml._segments(open_text(part.read.args[0], reading))]


def corpus_name(path: Path) -> str:
    name = path.resolve().name if path.name in ("", "..") else path.name
    return name if path.is_dir() else name.split(".")[0]


def _read_demo(split: str, reading: Reading) -> Iterator[NumberedPair]:
    for number, (source, target) in enumerate(demo.demo_splits()[split], 1):
        if reading.languages == TREE_LANGUAGES:
            yield NumberedPair(number, source.replace(".", " ."), demo.demo_tree(source))
        else:
            yield NumberedPair(number, source, target)
