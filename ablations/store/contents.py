"""What the files and folders that runs read hold, so that runs on other data are told apart.

Only content counts. Hashes are cached by size and time, so an unchanged file is read once.
"""

import hashlib
import json
import marshal
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from filelock import FileLock

from ablations.records.digest import digest
from ablations.store.files import read_json, write_bytes

_HASHED_WHOLE = 2**28
"""Bytes. Of a larger file, evenly spaced samples are hashed."""
_SAMPLES, _SAMPLE_BYTES = 256, 2**18
_UNCACHED_BYTES = 2**20
_NO_DATA = {".git", ".hg", ".dvc", "__pycache__", "node_modules", ".ipynb_checkpoints", ".DS_Store"}

Stamps = dict[str, tuple[int, int, int]]
"""Size, and times of modification and of change, by a file's path within an input. A file that is
an input by itself has the empty path."""


def is_tooling(name: str, inside: Collection[str] = ()) -> bool:
    """A repository's own files, a virtual environment or a store. `inside` is what it holds."""
    is_store = "store.json" in inside and any(x in inside for x in ("runs", "locks", "studies"))
    return name in _NO_DATA or is_store or "pyvenv.cfg" in inside or "conda-meta" in inside


def walk(top: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Every file and folder, by its path from `top`. A folder's path ends with a slash."""
    waiting, seen = [(os.fspath(top), "")], set()
    while waiting:
        path, name = waiting.pop()
        try:
            status = os.stat(path)  # noqa: PTH116  (Path would triple the time)
            entries = {x.name: x for x in os.scandir(path)}
        except NotADirectoryError:
            if not name and top.is_file():
                yield name, top.stat()
            continue
        except OSError:
            continue
        if (status.st_dev, status.st_ino) in seen or (name and is_tooling("", entries)):
            continue
        seen.add((status.st_dev, status.st_ino))
        yield name or "/", status
        for own, entry in entries.items():
            try:
                if own not in _NO_DATA and entry.is_dir():
                    waiting.append((entry.path, f"{name}{own}/"))
                elif own not in _NO_DATA and entry.is_file():
                    yield name + own, entry.stat()
            except OSError:  # it has just been removed
                continue


def stamps_of(path: Path) -> Stamps:
    return {
        name: (x.st_size, x.st_mtime_ns, x.st_ctime_ns)
        for name, x in walk(path)
        if not name.endswith("/")
    }


def file_hash(path: Path | str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            size = os.fstat(file.fileno()).st_size
            if size <= _UNCACHED_BYTES:
                return hashlib.sha256(file.read()).hexdigest()[:16]
            if size <= _HASHED_WHOLE:
                return hashlib.file_digest(file, "sha256").hexdigest()[:16]
            hashed = hashlib.sha256(str(size).encode())
            for n in range(_SAMPLES):
                file.seek(n * (size - _SAMPLE_BYTES) // (_SAMPLES - 1))
                hashed.update(file.read(_SAMPLE_BYTES))
            return hashed.hexdigest()[:16]
    except OSError:
        return "unreadable"


def joined(name: str, within: str) -> str:
    return os.path.normpath(f"{name}/{within}")


class Contents:
    """Of inputs that are named by their paths from `folder`, or by absolute ones."""

    def __init__(self, store: Path, folder: Path) -> None:
        self.folder, self._kept, self._cache = folder, store / "inputs", store / "cache" / "inputs"
        self._can_write = os.access(store, os.W_OK) and (store / "store.json").exists()

    def written(self) -> dict[str, str | None]:
        """The files that runs have written, with the hash of each that is prepared data.

        That is one that was written once. It counts as data again if someone else changes it.
        """
        found: dict[str, str | None] = {}
        for path in self._kept.glob("written-*.json"):
            for name, hashed in (read_json(path) or {}).items():
                found[name] = hashed if found.get(name, hashed) == hashed else None
        return found

    def mark_written(self, names: Iterable[str], may_be_data: Collection[str]) -> None:
        known = self.written()
        new = {
            name: file_hash(self.folder / name) if name in may_be_data else None
            for name in sorted(names)
            if known.get(name, "") is not None
        }
        if new:
            write_bytes(self._kept / f"written-{digest(new)}.json", json.dumps(new).encode())

    def hash_of(self, name: str) -> str | None:
        """None if there is no such file or folder."""
        path = self.folder / name
        if not os.path.exists(path):  # noqa: PTH110  (any text may be asked about)
            return None
        if path.is_file() and path.stat().st_size <= _UNCACHED_BYTES:
            return file_hash(path)
        stamps = stamps_of(path)
        prepared = {}
        if written := self.written():
            own = {x: written[full] for x in stamps if (full := joined(name, x)) in written}
            prepared = {x: hashed for x, hashed in own.items() if hashed}
            stamps = {x: y for x, y in stamps.items() if x in prepared or x not in own}

        def without_prepared(hashes: dict[str, str]) -> dict[str, str]:
            return {x: y for x, y in hashes.items() if prepared.get(x) != y} if prepared else hashes

        if not self._can_write:
            return _combined(without_prepared(_hashes(path, stamps, {})))
        cached = self._cache / digest(os.path.abspath(path))  # noqa: PTH100
        # Format 2 has no references between objects, so equal values give equal bytes.
        listing = hashlib.sha256(marshal.dumps([stamps, prepared], 2)).hexdigest()
        with FileLock(cached.with_suffix(".lock")):  # so that workers don't all read a data set
            known = read_json(cached.with_suffix(".json")) or {}
            if known.get("listing") == listing and self._list_file(known["hash"]).exists():
                return str(known["hash"])
            hashes = _hashes(path, stamps, read_json(cached) or {})
            combined = _combined(of_data := without_prepared(hashes))
            for file, value in (
                (self._list_file(combined), of_data),
                (cached, {x: [hashes[x], *stamp] for x, stamp in stamps.items()}),
                (cached.with_suffix(".json"), {"listing": listing, "hash": combined}),
            ):
                write_bytes(file, json.dumps(value).encode(), durable=False)
        return combined

    def _list_file(self, combined: str) -> Path:
        return self._kept / f"{combined}.json"

    def difference(self, name: str, one: str, other: str) -> str | None:
        """A file in which two states of an input differ, if any but the runs' own does."""
        if one == other:
            return None
        before, after, written = *map(read_json, map(self._list_file, (one, other))), self.written()
        if before is None or after is None:
            return name if written.get(name, "") is not None else None
        differing = ((joined(name, x), hashed) for x, hashed in before.items() ^ after.items())
        return min((x for x, y in differing if written.get(x, "") not in (None, y)), default=None)


def _hashes(path: Path, stamps: Stamps, cached: dict[str, list[str | int]]) -> dict[str, str]:
    def hash_of(name: str) -> str:
        known, *stamp = cached.get(name, [""])
        if tuple(stamp) == stamps[name]:
            return str(known)
        return file_hash(f"{path}/{name}" if name else path)

    return {name: hash_of(name) for name in stamps}


def _combined(hashes: dict[str, str]) -> str:
    return hashes.get("") or digest(hashes)
