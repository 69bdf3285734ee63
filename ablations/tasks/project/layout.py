"""What a run's working directory shows of the user's files: copies, links and new folders.

Paths are relative to the study's folder, so those above it begin with `..`.
"""

import os
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ablations.store.contents import is_tooling
from ablations.tasks.common_paths import names_a_checkpoint
from ablations.tasks.project.sources import project_folder

LARGEST_COPY, MOST_COPIED_BYTES = 2**25, 2**26
MOST_CHECKPOINT_BYTES = 2**32
"""Copied too, since a program that saves over a link would destroy the user's checkpoint."""
LARGEST_FOLDER, MOST_ENTRIES = 1000, 3000
"""A folder with more entries than the first is linked whole, as are all after the second."""
_LEVELS_ABOVE_THE_PROJECT = 2
_OF_A_STORE = {"store.json", "runs", "studies", "searches", "sources", "inputs", "imported"}
_OF_A_STORE |= {"computed", "artifacts", "cache", "locks", "slurm", "mlflow.db", "optuna.db"}

Files = list[tuple[str, os.stat_result]]


@dataclass
class DirectoryLayout:
    levels: list[str] = field(default_factory=list)
    """The names of the study's folder and of those above it that are shown, the top one first."""
    folders: list[str] = field(default_factory=list)
    copies: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Each file's size, and its time of modification."""
    links: list[str] = field(default_factory=list)
    """To data, which no run may change."""
    open_links: list[str] = field(default_factory=list)
    """To what is common to all runs: shared folders, a repository, a virtual environment."""

    def add_copy(self, name: str, status: os.stat_result) -> None:
        self.copies[name] = status.st_size, status.st_mtime_ns

    def leave_out(self, names: Collection[str]) -> None:
        self.copies = {name: x for name, x in self.copies.items() if name not in names}
        self.links = [name for name in self.links if name not in names]


def _entries(folder: Path, most: int | None = None) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return {x.name: x for x in islice(entries, most)}
    except OSError:
        return {}


def _with_parents(names: Collection[str]) -> Iterator[str]:
    return (str(x) for name in names for x in Path(name).parents if x.name not in ("", ".."))


def project_layout(
    here: Path, store: Path, sources: Collection[str], shared: Collection[str], reach: int
) -> DirectoryLayout:
    """`sources` are always copied. `reach` is how many levels up the command names a path."""
    project = project_folder(here) or here
    in_project = len(here.parts) - len(project.parts)
    height = min(max(reach, in_project + _LEVELS_ABOVE_THE_PROJECT), len(here.parts) - 1)
    layout = DirectoryLayout(levels=list(here.parts[len(here.parts) - height :]))
    needed = set(_with_parents([*sources, *shared]))
    files: Files = []
    waiting: deque[str] = deque()

    def show(name: str, entries: dict[str, os.DirEntry[str]], is_private: bool) -> None:
        for own, entry in sorted(entries.items(), key=lambda x: (x[0][0] == ".", x[0])):
            path = os.path.normpath(f"{name}/{own}")
            if own == "__pycache__" or path in shared or Path(entry.path) == store:
                continue
            if entry.is_dir() and (is_private or path in needed):
                waiting.appendleft(path) if path in needed else waiting.append(path)
            elif entry.is_file(follow_symlinks=False) and (is_private or path in sources):
                files.append((path, entry.stat()))
            else:
                layout.links.append(path)

    for up in range(height + 1):
        folder = here.parents[up - 1] if up else here
        entries = _entries(folder, None if up <= max(reach, in_project) else MOST_ENTRIES)
        hidden = {here.parts[-up]} if up else set()
        hidden |= _OF_A_STORE if folder == store else set()
        shown = {own: x for own, x in entries.items() if own not in hidden}
        show("/".join([".."] * up) or ".", shown, is_private=up <= in_project)
    while waiting:
        name = waiting.popleft()
        entries = _entries(here / name, None if name in needed else LARGEST_FOLDER + 1)
        count = len(layout.folders) + len(layout.links) + len(files) + len(waiting) + len(entries)
        if name not in needed and is_tooling(Path(name).name, entries):
            layout.open_links += [] if "store.json" in entries else [name]
        elif name not in needed and (len(entries) > LARGEST_FOLDER or count > MOST_ENTRIES):
            layout.links.append(name)
        else:
            layout.folders.append(name)
            show(name, entries, is_private=True)
    to_copy = {*_small(files), *_checkpoints(files)}
    for name, status in files:
        if name in to_copy and os.access(here / name, os.R_OK):
            layout.add_copy(name, status)
        else:
            layout.links.append(name)
    layout.open_links += [name for name in shared if not name.startswith("/")]
    return layout


def _within(budget: int, files: Files) -> Iterator[str]:
    for name, status in files:
        if status.st_size <= budget:
            budget -= status.st_size
            yield name


def _small(files: Files) -> Iterator[str]:
    small = [x for x in files if x[1].st_size <= LARGEST_COPY]
    return _within(MOST_COPIED_BYTES, sorted(small, key=lambda x: x[1].st_size))


def _checkpoints(files: Files) -> Iterator[str]:
    """A fixed path, such as out/ckpt.pt, lies less deep than the folders of past experiments."""
    saved = [x for x in files if x[0].count("/") <= 2 and names_a_checkpoint(x[0])]
    return _within(MOST_CHECKPOINT_BYTES, sorted(saved, key=lambda x: x[0].count("/")))


def commit_layout(exported: Path, subfolder: str, shared: Collection[str]) -> DirectoryLayout:
    """All of a commit's files are copied, so that nothing can change the export of it."""
    layout, here = DirectoryLayout(levels=list(Path(subfolder).parts)), exported / subfolder
    layout.open_links = [name for name in shared if name != "." and not name.startswith("/")]
    for place, folders, files in os.walk(exported):
        for own in (*folders, *files):
            path = Path(place, own)
            name = os.path.relpath(path, here)
            if name in layout.open_links:
                folders[:] = [x for x in folders if x != own]
            elif path.is_symlink() or own in files:
                layout.add_copy(name, path.lstat())
            elif not here.is_relative_to(path):
                layout.folders.append(name)
    return layout
