"""Stops a module or a function that could read another run's results from a fixed path.

Python's audit events show what a run opens, and each run lists in its folder what it has written
elsewhere.
"""

import contextlib
import os
import re
import sys
import time
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from traceback import walk_stack
from types import SimpleNamespace
from typing import Any

from ablations.store.files import read_json, write_json
from ablations.store.folders import TrainingFolder
from ablations.tasks.common_paths import is_within
from ablations.tasks.contract import UnsafeToGoOn

_WRITTEN = "written_elsewhere.json"
"""When the run first wrote each file outside its folder."""
_TORCH_WRITER = "_open_zipfile_writer"
_WRITING_FLAGS = os.O_WRONLY | os.O_TRUNC | os.O_EXCL
_OF_TOOLS = re.compile(r"^/(dev|proc|sys)/|(^|/)(\.[^./]|__pycache__|site-packages)")
_READ_BY_FORKS = "read_by_forks.txt"
_COMPILERS = ("torch._inductor", "triton", "numba")
_PREPARES_DATA = re.compile(r"prepare_data|setup|\w+_dataloader")


class FileUse:
    """Of one run. Caches and prepared data are the same for all runs, and are left alone."""

    def __init__(self, folder: TrainingFolder, advice: str, shared: Collection[str]) -> None:
        self._advice, self._shared = advice, shared
        self._folder, self._runs = folder, f"{folder.path.parent.resolve()}/"
        self._here = f"{Path.cwd()}/"
        is_resumed = any(path.exists() for path in folder.checkpoints)
        self._written: dict[str, float] = (is_resumed and read_json(folder.path / _WRITTEN)) or {}
        self.read: set[str] = set()
        self._process = os.getpid()
        self._of_other_runs: set[str] = set()
        self.is_fitting = False
        self.error: UnsafeToGoOn | None = None

    def note(self, file: Any, writes: bool) -> None:
        if not isinstance(file, str | bytes | os.PathLike):  # a descriptor or a buffer
            return
        path = os.path.abspath(os.fsdecode(file))  # noqa: PTH100
        if path.startswith(self._runs) or _OF_TOOLS.search(path.removeprefix(self._here)):
            return
        if not writes and path in self.read:
            return
        frames = [frame for frame, _ in walk_stack(None)]
        callers = [str(x.f_globals.get("__name__")) for x in frames]
        prepares_data = any(x.startswith("torch.utils.data") for x in callers) or any(
            _PREPARES_DATA.fullmatch(x.f_code.co_name) for x in frames
        )
        if any(x.startswith(_COMPILERS) for x in callers):
            return
        if not writes:
            self._reading(path)
        elif self.is_fitting and not prepares_data:
            self._writing(path)

    def refuse_files_of_earlier_runs(self) -> None:
        listings = set(self._folder.path.parent.glob(f"*/{_WRITTEN}"))
        others = listings - {self._folder.path / _WRITTEN}
        self._of_other_runs = {path for x in others for path in read_json(x) or ()}

    def all_read(self) -> set[str]:
        """Also by the processes that the run has forked, such as a DataLoader's."""
        (listing := self._folder.path / _READ_BY_FORKS).touch()
        by_forks = os.fsdecode(listing.read_bytes()).split("\0")[:-1]
        listing.unlink()
        return {*self.read, *by_forks}

    def _reading(self, path: str) -> None:
        if not os.path.isfile(path):  # noqa: PTH113  (Path raises where a folder is not readable)
            return
        if path in self._written:
            if self._has_another_writer(path):
                self._refuse(path, "which another run has also written")
        elif path in self._of_other_runs and not is_within(path, self._shared):
            self._refuse(path, "which another run has written")
        else:
            self.read.add(path)
            if os.getpid() != self._process:
                with (self._folder.path / _READ_BY_FORKS).open("ab") as listing:
                    listing.write(os.fsencode(path) + b"\0")

    def _writing(self, path: str) -> None:
        if is_within(path, self._shared):
            return
        if path in self.read:
            self._refuse(path, "and then replaces it, so each run would start from another's")
        if path not in self._written:
            self._written[path] = time.time()
            self.save()

    def save(self) -> None:
        """The list's own time tells other runs until when this one may have written."""
        if self._written:
            write_json(self._folder.path / _WRITTEN, self._written, durable=False)

    def _has_another_writer(self, path: str) -> bool:
        for listing in self._folder.path.parent.glob(f"*/{_WRITTEN}"):
            other = TrainingFolder(listing.parent)
            is_writer = other != self._folder and path in (read_json(listing) or ())
            if is_writer and (other.is_claimed() or listing.stat().st_mtime > self._written[path]):
                return True
        return False

    def _refuse(self, path: str, why: str) -> None:
        name = path.removeprefix(self._here)
        self.error = UnsafeToGoOn(f"your code reads {name}, {why}. {self._advice}")
        raise self.error


_watched: list[FileUse] = []


@cache
def _listen() -> None:
    """Once, because an audit hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and _watched and not arguments[2] & os.O_APPEND:
            _watched[0].note(arguments[0], writes=bool(arguments[2] & _WRITING_FLAGS))
        elif event == "os.rename" and _watched:
            _watched[0].note(arguments[1], writes=True)

    sys.addaudithook(hook)


@contextlib.contextmanager
def watching_files(
    folder: TrainingFolder, advice: str, shared: Collection[str] = ()
) -> Iterator[FileUse]:
    """Around a run. It raises where the run opens a file that it must not."""
    serialization: Any = sys.modules.get("torch.serialization") or SimpleNamespace()
    use, open_writer = FileUse(folder, advice, shared), vars(serialization).get(_TORCH_WRITER)

    def noted_writer(file: Any) -> Any:
        use.note(file, writes=True)
        return open_writer and open_writer(file)

    _listen()
    _watched.append(use)
    # torch.save writes from C++, which raises no audit event.
    setattr(serialization, _TORCH_WRITER, noted_writer)
    try:
        yield use
    finally:
        setattr(serialization, _TORCH_WRITER, open_writer)
        _watched.clear()
        use.save()
        if use.error:  # also if the module has caught it
            folder.drop_checkpoints()  # they may hold another run's weights
            raise use.error
