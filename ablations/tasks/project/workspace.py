"""A run's own working directory. It shows the user's files, and keeps what the run writes.

What the run has read shows in the access times of the copies and the links.
"""

import contextlib
import os
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ablations.store.contents import joined, walk
from ablations.store.files import read_json, write_json
from ablations.tasks.project.layout import DirectoryLayout


@dataclass
class Usage:
    """What a program did with the files that it was shown."""

    started: int = 0
    """In the file system's time."""
    read: set[str] = field(default_factory=set)
    listed: set[str] = field(default_factory=set)
    links: set[str] = field(default_factory=set)
    """All links to data, whether it followed them or not."""
    is_known: bool = False
    """Some file systems keep no access times."""


class Workspace:
    def __init__(self, top: Path) -> None:
        self.top, self._record = top, top.with_name(f"{top.name}.json")
        self._levels = top.with_name("levels.json")

    def counterparts(self, other: "Workspace", layout: DirectoryLayout) -> dict[Path, Path]:
        """Its top folder and ours, which are the same as seen from the working directories."""
        theirs = read_json(other._levels)
        common = min(len(theirs), len(layout.levels))
        source = other.top.joinpath(*theirs[: len(theirs) - common])
        target = self.top.joinpath(*layout.levels[: len(layout.levels) - common])
        return {source: target} if source.exists() else {}

    def open(self, layout: DirectoryLayout, source: Path, shared_source: Path) -> Path:
        """Returns the working directory. What an earlier attempt wrote there stays."""
        place = self.top.joinpath(*layout.levels)
        place.mkdir(parents=True, exist_ok=True)
        write_json(self._levels, layout.levels, durable=False)

        def is_free(name: str) -> bool:
            return not os.path.lexists(place / name)

        layout.copies = {name: x for name, x in layout.copies.items() if is_free(name)}
        layout.links = list(filter(is_free, layout.links))
        layout.open_links = list(filter(is_free, layout.open_links))
        write_json(self._record, asdict(layout) | {"is_whole": False}, durable=False)
        for name in layout.folders:
            (place / name).mkdir(parents=True, exist_ok=True)
        for name, (_, modified) in layout.copies.items():
            with contextlib.suppress(FileNotFoundError):  # an editor's file has come and gone
                shutil.copy(source / name, place / name, follow_symlinks=False)
                os.utime(place / name, ns=(0, modified), follow_symlinks=False)
        for names, origin in ((layout.links, source), (layout.open_links, shared_source)):
            for name in names:
                (place / name).parent.mkdir(parents=True, exist_ok=True)
                (place / name).symlink_to(os.path.normpath(origin / name))
        for name in (*layout.folders, *layout.links, *layout.open_links):
            os.utime(place / name, ns=(0, 1), follow_symlinks=False)
        write_json(self._record, asdict(layout) | {"is_whole": True}, durable=False)
        os.utime(self._record, ns=(0, self._record.stat().st_mtime_ns))
        return place

    def close(self) -> Usage:
        """Leaves only what the run wrote. It also tidies up after an attempt that was killed."""
        if (record := read_json(self._record)) is None:
            return Usage()
        is_whole, status = record.pop("is_whole"), self._record.stat()
        layout = DirectoryLayout(**record)
        place = self.top.joinpath(*layout.levels)
        usage = Usage(status.st_mtime_ns, links=set(layout.links), is_known=status.st_atime_ns > 0)
        usage.listed = {name for name, x in _present(place, layout.folders) if x.st_atime_ns}
        for name, status in _present(place, [*layout.links, *layout.open_links]):
            if (place / name).is_symlink():
                usage.read.update([name] if status.st_atime_ns else [])
                (place / name).unlink()
        for name, status in _present(place, list(layout.copies)):
            is_unchanged = [status.st_size, status.st_mtime_ns] == list(layout.copies[name])
            # A file that was read after it was written is the run's own.
            if status.st_atime_ns and (is_unchanged or status.st_atime_ns < status.st_mtime_ns):
                usage.read.add(name)
            if is_unchanged or not is_whole:
                (place / name).unlink()
        for name in sorted(layout.folders, key=len, reverse=True):
            with contextlib.suppress(OSError):  # it holds what the run wrote
                (place / name).rmdir()
        self._record.unlink()
        return usage


def _present(place: Path, names: list[str]) -> Iterator[tuple[str, os.stat_result]]:
    for name in names:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            yield name, (place / name).lstat()


def changed_since(folder: Path, name: str, started: int) -> str | None:
    """A file in `name` that has changed; or else a folder, as when a file was deleted."""
    changed = [x for x, status in walk(folder / name) if status.st_ctime_ns > started]
    first = min(changed, key=lambda x: (x.endswith("/"), x), default=None)
    return None if first is None else joined(name, first)
