"""Folders of a cache that are built once, by whoever comes first, and are never seen half made."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from lightning_modules.errors import InputError

_MANIFEST = "corpus.json"
_UNFINISHED = ".unfinished-corpus-"

Manifest = dict[str, Any]


def content_hashes(files: Iterable[Path]) -> list[str]:
    hashes = []
    for path in files:
        try:
            with path.open("rb") as file:
                hashes.append(hashlib.file_digest(file, "sha256").hexdigest())
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    return hashes


def cached_folder(cache: Path, key: Any, write: Callable[[Path], Manifest]) -> Path:
    """`write` fills a folder and returns its manifest."""
    folder = cache / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
    if not _is_whole(folder):
        try:
            _build_once(folder, write)
        except OSError as error:
            raise InputError(f"Cannot write the corpus to {cache}: {error}.") from None
    return folder


def cached_reading(
    cache: Path, key: list[Any], name: str, files: list[Path], write: Callable[[Path], Manifest]
) -> Path:
    """A folder that is made from files, and so is keyed on their content too."""
    content = content_hashes(files)

    def write_unchanged(folder: Path) -> Manifest:
        manifest = write(folder)
        if content_hashes(files) != content:
            raise InputError(f"The files of {name} changed while they were read.")
        return manifest

    return cached_folder(cache, [*key, name, content], write_unchanged)


def read_manifest(folder: Path) -> Manifest:
    manifest: Manifest = json.loads((folder / _MANIFEST).read_bytes())
    return manifest


def _is_whole(folder: Path) -> bool:
    """False also where a copy of the store was cut short."""
    try:
        lengths = read_manifest(folder)["bytes"]
        return all((folder / name).stat().st_size == size for name, size in lengths.items())
    except (OSError, ValueError, KeyError):
        return False


def _build_once(folder: Path, write: Callable[[Path], Manifest]) -> None:
    from filelock import FileLock

    cache = folder.parent
    cache.mkdir(parents=True, exist_ok=True)
    # One lock for the whole cache: whoever holds it knows that unfinished folders are dead.
    with FileLock(cache / ".corpus.lock"):
        if _is_whole(folder):
            return
        for leftover in [*cache.glob(f"{_UNFINISHED}*"), folder]:
            shutil.rmtree(leftover, ignore_errors=True)
        unfinished = cache / f"{_UNFINISHED}{uuid.uuid4().hex}"
        unfinished.mkdir()
        try:
            manifest = write(unfinished)
            manifest["bytes"] = {path.name: path.stat().st_size for path in unfinished.iterdir()}
            (unfinished / _MANIFEST).write_text(json.dumps(manifest, indent=2))
            for path in unfinished.iterdir():
                with path.open("ab") as file:
                    os.fsync(file.fileno())
            unfinished.rename(folder)
        finally:
            shutil.rmtree(unfinished, ignore_errors=True)
