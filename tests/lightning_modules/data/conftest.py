import itertools
from pathlib import Path
from types import SimpleNamespace

import pytest

from lightning_modules.data.config import DataConfig
from lightning_modules.data.origin import locate
from lightning_modules.data.usable_pairs import usable_pairs
from lightning_modules.errors import InputError


@pytest.fixture(scope="session")
def write_corpus(tmp_path_factory):
    """Writes {name: text or bytes} into a new folder."""
    root, numbers = tmp_path_factory.mktemp("corpora"), itertools.count()

    def write(files):
        folder = root / str(next(numbers)) / "corpus"
        folder.mkdir(parents=True)
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder

    return write


@pytest.fixture(scope="session")
def read_corpus(write_corpus):
    """Reads a path, or files to write, without a cache and without holding out a split."""

    def read(files, languages="en-de", **settings):
        path = files if isinstance(files, Path) else write_corpus(files)
        origin = locate(DataConfig(path=str(path), languages=languages, **settings))
        splits = {}
        for part in origin.parts:
            pairs = [record[1:] for record in usable_pairs(part, origin.reading)]
            splits.setdefault(part.split, []).extend(pairs)
        notes = "\n".join(origin.reading.notes)
        return SimpleNamespace(
            **splits, splits=splits, notes=notes, languages=origin.reading.languages
        )

    return read


@pytest.fixture(scope="session")
def refusal(read_corpus):
    """The message with which a corpus is refused."""

    def message(*args, **kwargs):
        with pytest.raises(InputError) as caught:
            read_corpus(*args, **kwargs)
        return str(caught.value)

    return message
