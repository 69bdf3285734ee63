"""Files that are whole or absent, whenever the process dies or the disk fills."""

import json
import os
import re
import shutil
import uuid
from pathlib import Path
from typing import Any

from ablations.records.digest import digest

_UNFINISHED = ".unfinished-"
REMOVED = ".removed-"
"""Starts the name of a folder whose removal has begun."""


def write_bytes(path: Path, content: bytes | memoryview, durable: bool = True) -> None:
    """`durable` also survives a power cut, at the price of waiting for the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(f"{_UNFINISHED}{uuid.uuid4().hex}")
    try:
        with unfinished.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def write_json(path: Path, value: Any, durable: bool = True) -> None:
    write_bytes(path, json.dumps(value, indent=1, allow_nan=False).encode(), durable)


def read_json(path: Path) -> Any:
    """None if the file is absent, or was cut short by a copy."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def remove_unfinished(folder: Path) -> None:
    """What killed writers left. Only the holder of the folder's lock may call this."""
    for path in folder.rglob(f"{_UNFINISHED}*"):
        path.unlink(missing_ok=True)


def remove_folder(folder: Path) -> None:
    """Renames first, so that no reader ever sees half of it."""
    doomed = folder if folder.name.startswith(REMOVED) else folder.with_name(REMOVED + folder.name)
    if doomed != folder and folder.exists():
        remove_folder(doomed)
        folder.rename(doomed)
    if doomed.exists():
        shutil.rmtree(doomed)


def size_on_disk(path: Path) -> int:
    files = (x for x in (path, *path.rglob("*")) if x.is_file() and not x.is_symlink())
    return sum(file.stat().st_size for file in files)


def file_name(text: str) -> str:
    """Recognizable, safe in any path, and different for different texts."""
    return f"{re.sub(r'[^a-z0-9]+', '-', text.lower()).strip('-')[:60]}-{digest(text)[:8]}"
