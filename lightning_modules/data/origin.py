"""Where a corpus comes from: the demo pair, files on disk or the Hub."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lightning_modules.data import demo
from lightning_modules.data.config import DataConfig
from lightning_modules.data.hub import download_parts
from lightning_modules.data.readers.layout import find_parts
from lightning_modules.data.readers.records import NumberedPair, Part, Reading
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


def corpus_name(path: Path) -> str:
    name = path.resolve().name if path.name in ("", "..") else path.name
    return name if path.is_dir() else name.split(".")[0]


def _read_demo(split: str, reading: Reading) -> Iterator[NumberedPair]:
    for number, (source, target) in enumerate(demo.demo_splits()[split], 1):
        if reading.languages == TREE_LANGUAGES:
            yield NumberedPair(number, source.replace(".", " ."), demo.demo_tree(source))
        else:
            yield NumberedPair(number, source, target)
