"""A corpus as clean pairs, read once and cached under the hash of its files' content."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from lightning_modules.data.cache import Manifest, cached_reading, read_manifest
from lightning_modules.data.config import DataConfig
from lightning_modules.data.origin import Origin, locate, locate_test_set, sgml_documents
from lightning_modules.data.preprocessing import preprocessor
from lightning_modules.data.readers.records import UNNAMED, Part, Reading, counted
from lightning_modules.data.readers.treebank import TREE_LANGUAGES
from lightning_modules.data.splits import hold_out, read_split, write_split
from lightning_modules.data.usable_pairs import usable_pairs
from lightning_modules.errors import InputError, SettingError

if TYPE_CHECKING:
    import datasets

READER_VERSION = 6
"""Raise it when the same files could give other pairs, groups or notes. No digest covers it."""


@dataclass(frozen=True)
class Corpus:
    folder: Path
    label: str
    languages: tuple[str, str]
    digests: Mapping[str, str]
    """For each split, a hash of its normalized pairs and nothing else."""
    sizes: Mapping[str, int]
    notes: tuple[str, ...]
    """What was guessed, dropped or held out."""
    files: Mapping[str, str]
    """For each split, what it was read from."""
    groups: Mapping[str, list[int]]
    """For an evaluation split that is made of documents, the document of each pair."""
    folders: Mapping[str, Path] = field(default_factory=dict)
    """Of the splits that are benchmarks."""

    def pairs(self, split: str) -> list[tuple[str, str]]:
        return list(read_split(self._file(split)))

    def dataset(self, split: str) -> "datasets.Dataset":
        """Memory-mapped, with the columns "source" and "target"."""
        import datasets

        return datasets.Dataset.from_file(str(self._file(split)))

    def _file(self, split: str) -> Path:
        if split not in self.sizes:
            raise InputError(f"The corpus {self.label} has no {split} split.")
        return self.folders.get(split, self.folder) / f"{split}.arrow"


def prepare_corpus(config: DataConfig, cache: Path) -> Corpus:
    origin = locate(config)
    if not any(part.split == "train" for part in origin.parts):
        names = ", ".join(part.name for part in origin.parts)
        raise InputError(
            f"{config.path or config.hub} has no training split, only {names}. "
            "Name the one to train on with data.train."
        )
    return _read_once(origin, config, cache)


def prepare_benchmark(name: str, path: Path, config: DataConfig, cache: Path) -> Corpus:
    """A corpus whose one split is `name`. `config` is that of the training, with its languages."""
    origin = locate_test_set(path, Reading(config.languages, config.encoding))
    origin = replace(origin, parts=[replace(part, split=name) for part in origin.parts])
    return _read_once(origin, config.model_copy(update={"hold_out": 0}), cache)


def _read_once(origin: Origin, config: DataConfig, cache: Path) -> Corpus:
    layout = [(part.split, part.name) for part in origin.parts]
    reading = origin.reading
    key = [
        READER_VERSION,
        reading.languages,
        reading.notes,
        layout,
        config.hold_out,
        config.encoding,
    ]
    if edits := [name for name in ("lowercase", "moses") if getattr(config, name)]:
        if reading.languages == TREE_LANGUAGES:
            raise SettingError(f"data.{edits[0]} is for text, not for trees.", f"data.{edits[0]}")
        key += edits
    write = functools.partial(_write, origin, config)
    return open_corpus(cached_reading(cache, key, origin.name, origin.files, write))


def open_corpus(folder: Path) -> Corpus:
    manifest = read_manifest(folder)
    return Corpus(
        folder=folder,
        label=manifest["label"],
        languages=tuple(manifest["languages"]),
        digests=manifest["digests"],
        sizes=manifest["sizes"],
        notes=tuple(manifest["notes"]),
        files=manifest.get("files", {}),
        groups=manifest.get("groups", {}),
    )


def _pairs(
    parts: Sequence[Part], reading: Reading, config: DataConfig
) -> Iterator[tuple[str, str]]:
    edit = functools.cache(functools.partial(preprocessor, config))
    for part in parts:
        for _, source, target in usable_pairs(part, reading):
            languages = reading.languages or UNNAMED  # a reader may find them in the file
            yield edit(languages[0])(source), edit(languages[1])(target)


def _write(origin: Origin, config: DataConfig, folder: Path) -> Manifest:
    reading, written, held = origin.reading, {}, config.hold_out
    documents = {}
    for split in dict.fromkeys(part.split for part in origin.parts):
        parts = [part for part in origin.parts if part.split == split]
        written[split] = write_split(folder / f"{split}.arrow", _pairs(parts, reading, config))
        documents[split] = [] if split == "train" else sgml_documents(parts[0], reading)
    if "train" in written and (held or "valid" not in written):
        before = written["train"].size
        written |= hold_out(folder / "train.arrow", folder / "valid.arrow", held)
        moved = counted(before - written["train"].size, "training pair")
        reading.note(
            f"data.hold_out moves {moved} into the validation split."
            if held
            else f"There is no validation split, so a seeded one of {moved} is held out."
        )
    languages = reading.languages or UNNAMED
    return {
        "label": f"{origin.name} {'-'.join(languages)}",
        "languages": languages,
        "digests": {split: result.digest for split, result in written.items()},
        "sizes": {split: result.size for split, result in written.items()},
        "notes": reading.notes,
        "files": {part.split: part.name for part in origin.parts},
        "groups": {
            split: _groups(names, written[split].size)
            for split, names in documents.items()
            if 1 < len(set(names)) < len(names)
        },
    }


def _groups(documents: Sequence[str], size: int) -> list[int]:
    """Pairs that were held out of the training split follow, each as a group of its own."""
    numbers = {name: n for n, name in enumerate(dict.fromkeys(documents))}
    return [*(numbers[name] for name in documents), *range(len(documents), size)]
