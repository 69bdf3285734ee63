"""Which files under a path make up which split of running text."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from lightning_modules.data.readers import limits
from lightning_modules.data.readers.file_names import NamedFile
from lightning_modules.data.readers.files import require_file
from lightning_modules.data.readers.layout import NOT_DATA
from lightning_modules.data.readers.records import Reading, listed
from lightning_modules.data.readers.split_names import split_in_name, usual_split
from lightning_modules.errors import InputError

_DEEPEST = 8


def find_texts(
    path: Path, chosen: Mapping[str, str | None], reading: Reading
) -> list[tuple[str, NamedFile]]:
    """Each file with its split, training first."""
    if not path.is_dir():
        require_file(path)
    files = files_in(path, reading) if path.is_dir() else [NamedFile.of(path, path.parent)]
    splits = {split: _named(files, name, split, path) for split, name in chosen.items() if name}
    free = [file for file in files if not any(file in taken for taken in splits.values())]
    if any(
        file in splits.get(x, ()) for x in ("valid", "test") for file in splits.get("train", ())
    ):
        reading.note("The same text is used for both training and evaluation.")
    # Among books, "The Acid Test" and "Night Train" name no split.
    named = path.is_dir() and all(split_in_name(file.stem) for file in free)
    told = {file: split_in_name(file.stem) if named else _plain_split(file) for file in free}
    for split in ("valid", "test", "train") if path.is_dir() else ():
        splits.setdefault(split, [file for file in free if told[file] == split])
    splits["train"] = splits.get("train") or [x for x in free if not (path.is_dir() and told[x])]
    if not splits["train"]:
        raise InputError(
            f"{path} has no training split, only {_listed(files)}. Name one with data.train."
        )
    used = [(split, x) for split in ("train", "valid", "test") for x in splits.get(split, ())]
    if unused := sorted(set(files) - {file for _, file in used}, key=lambda file: file.name):
        reading.note(f"Not used: {_listed(unused)}. See data.train, data.valid and data.test.")
    [(stem, copies)] = Counter(file.stem for file in {x for _, x in used}).most_common(1)
    if copies > 1:
        raise InputError(
            f"{path} has {_listed([x for x in files if x.stem == stem])}, which look like one "
            "text twice. Keep one, or choose with data.train, data.valid and data.test."
        )
    return used


def _plain_split(file: NamedFile) -> str | None:
    """As in train.txt, wiki.train.raw, train-00001-of-00004.parquet and train/book.txt."""
    words = (re.sub(r"[-_ ]?\d.*", "", part) for part in re.split(r"[./]", file.stem))
    return next(filter(None, map(usual_split, words)), None)


def _named(files: list[NamedFile], name: str, split: str, path: Path) -> list[NamedFile]:
    """By a file's name, or by what the names of several start with."""
    start = re.compile(re.escape(name.rstrip("/")) + r"[-_./]", re.IGNORECASE)
    found = [x for x in files if name in (x.name, x.stem)] or [
        x for x in files if start.match(x.name)
    ]
    if not found:
        raise InputError(f"{path}: data.{split} is {name!r}, but the files are {_listed(files)}.")
    return found


def _listed(files: list[NamedFile]) -> str:
    return listed([file.name for file in files])


def files_in(folder: Path, reading: Reading) -> list[NamedFile]:
    try:
        paths = list(islice(_walk(folder, _DEEPEST), limits.FOLDER_ENTRIES + 1))
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from None
    if len(paths) > limits.FOLDER_ENTRIES:
        raise InputError(
            f"{folder} has over {limits.FOLDER_ENTRIES:,} files. Join them as JSON Lines."
        )
    found = [NamedFile.of(path, folder) for path in paths]
    aside = {x for x in found if NOT_DATA.fullmatch(x.path.name.removesuffix(".md"))}
    files, skipped = [x for x in found if x not in aside], [x for x in found if x in aside]
    if not files:
        raise InputError(f"{folder} holds no text. Expected files such as train.txt or a.jsonl.")
    if skipped:
        reading.note(f"Not read as text: {_listed(skipped)}.")
    return files


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__")) or path.name == "mlruns":
            continue
        if path.is_dir():
            yield from _walk(path, depth - 1) if depth else ()
        elif path.is_file() or not path.exists():  # a broken link is to be reported
            yield path
