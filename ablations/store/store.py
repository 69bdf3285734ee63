"""The store's layout and format version, and the studies that it remembers."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock
from pydantic import ValidationError

from ablations.records.digest import digest
from ablations.records.plan import Plan, Run
from ablations.store.files import file_name, read_json, write_json
from ablations.store.folders import RunFolder
from ablations.store.migrations import read_plan
from lightning_modules.errors import InputError

FORMAT = 1
HEX = "[0-9a-f]"
"""Our files are named by hashes, which tells them from the user's in a shared folder."""


class Store:
    """Opening writes nothing."""

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().resolve()
        self.cache = self.root / "cache"
        self._marker = self.root / "store.json"
        self.answered: set[str] = set()
        """The names of the answers that have been read."""
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"{root} is a file, but a store is a folder.")
        if self._marker.exists():
            marker = read_json(self._marker)
            version = marker.get("format") if isinstance(marker, dict) else None
            if type(version) is not int:
                raise InputError(f'{self._marker} is damaged. It should read {{"format": 1}}.')
            if version > FORMAT:
                raise InputError(
                    f"The store {self.root} has format version {version}, newer than this "
                    f"release's {FORMAT}. Upgrade ablate to open it. Nothing was changed."
                )

    @property
    def exists(self) -> bool:
        return self._marker.exists()

    def create(self) -> None:
        """Also finds out, before any training, whether it can be written."""
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=self.root) as probe:
                probe.write(bytes(65_536))
                probe.flush()
            if not self.exists:
                write_json(self._marker, {"format": FORMAT})
        except OSError as error:
            raise InputError(
                f"Cannot write to the store {self.root}: {error.strerror}. "
                "Fix that, or name another folder with --store."
            ) from None

    @contextmanager
    def cache_for_looking(self) -> Iterator[Path]:
        """Looking creates no store, and works on one that cannot be written."""
        if self.exists and os.access(self.root, os.W_OK):
            yield self.cache
        else:
            with tempfile.TemporaryDirectory() as scratch:
                yield Path(scratch)

    def lock(self, name: str) -> BaseFileLock:
        return FileLock(self.root / "locks" / name, preserve_lock_file=True)

    def folder(self, run: Run) -> RunFolder:
        return RunFolder(self.root / run.folder)

    def plan_file(self, title: str) -> Path:
        return self.root / "studies" / f"{file_name(title)}.json"

    def plans(self) -> list[Plan]:
        """The last to be run comes first."""
        plans = []
        for path in self.root.glob(f"studies/*-{HEX * 8}.json"):
            try:
                plans.append(read_plan(read_json(path)))
            except ValidationError:
                raise InputError(
                    f"{path} is damaged. Delete it and run its study again; no run is lost."
                ) from None
        return sorted(plans, key=lambda plan: -plan.started)

    def remember(self, plan: Plan) -> Plan:
        """Replaces the study's earlier version, whose other runs stay on record as left behind."""
        with self.lock("studies"):
            path = self.plan_file(plan.title)
            before = []
            if stored := read_json(path):
                earlier = read_plan(stored)
                before = [*earlier.left_behind, *earlier.all_runs()]
            current = {run.id for run in plan.all_runs()}
            behind = {
                run.id: run
                for run in before
                if run.id not in current and self.folder(run).training.path.exists()
            }
            plan = plan.model_copy(
                update={
                    "started": time.time(),
                    "left_behind": [*behind.values()],
                    "home": str(self.root),
                }
            )
            write_json(path, plan.model_dump(mode="json"))
        return plan

    def answer(self, question: Any, find: Callable[[], Any] | None = None) -> Any:
        """What `find` returned the first time, so that a newer library cannot change it."""
        path = self.root / "searches" / f"{digest(question)}.json"
        if find and read_json(path) is None:
            write_json(path, find())
        if (found := read_json(path)) is not None:
            self.answered.add(path.stem)
        return found

    def find_run(self, prefix: str) -> RunFolder:
        """By the start of its id, or of its training's."""
        wanted = prefix.strip().lower()
        folders = [path.parent for path in self.root.glob("runs/[!.]*/*/result.json")]
        found = [path for path in folders if wanted and path.name.startswith(wanted)]
        by_training = {p.parent: p for p in folders if wanted and p.parent.name.startswith(wanted)}
        found = found or list(by_training.values())
        if not found:
            raise InputError(
                f"No finished run in {self.root} has an id that starts with '{prefix}'."
            )
        if len(found) > 1:
            ids = ", ".join(sorted(path.name for path in found)[:5])
            raise InputError(f"'{prefix}' starts {len(found)} runs' ids, such as {ids}.")
        return RunFolder(found[0])
