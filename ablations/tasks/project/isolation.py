"""Keeps runs from each other's files, and finds out which data each has read."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from ablations.records.digest import digest
from ablations.records.plan import Setup
from ablations.store.contents import Contents, file_hash, stamps_of
from ablations.store.files import read_json, remove_folder, write_json
from ablations.store.folders import TrainingFolder
from ablations.tasks.common_paths import is_within, shared_file_error, watching
from ablations.tasks.contract import Work
from ablations.tasks.project import inheritance, inputs, revisions
from ablations.tasks.project.layout import DirectoryLayout, commit_layout, project_layout
from ablations.tasks.project.workspace import Usage, Workspace, changed_since

_LARGE_DOWNLOAD_BYTES = 20 * 10**6
_INHERITED = "inherited.json"
_ADVICE = (
    "Have the program write it under {{folder}}; or if it is the same for all runs, as a download "
    "is, add 'shared: [{}]' to the study"
)


def study_folder(setup: Setup) -> Path:
    return Path(setup.config["code.study"]).parent


def shared_folders(listed: Any, here: Path) -> list[str]:
    """From the study's folder, unless they are absolute and outside it."""
    names = []
    for name in listed if isinstance(listed, list) else [listed]:
        path = Path(os.path.expanduser(str(name).replace("{here}", str(here))))  # noqa: PTH111
        is_relative = not path.is_absolute() or path.is_relative_to(here)
        names.append(os.path.relpath(here / path, here) if is_relative else os.path.normpath(path))
    return names


def keeps_its_files(folder: TrainingFolder) -> bool:
    """An export leaves them out."""
    return (folder.path / "program" / "out").is_dir()


class Isolation:
    """Of one run, over all its attempts."""

    def __init__(self, work: Work, folder: TrainingFolder) -> None:
        self._work, self._here = work, study_folder(work.setup)
        self._store, self._shared = folder.path.parent.parent, work.setup.config["shared"]
        self._identity = work.setup.training_identity
        self._contents = Contents(self._store, self._here)
        self._code = self._identity.get("files", {})
        words = self._identity.get("words") or work.setup.details["words"]
        self._named = list(inputs.named_paths(words, self._here))
        # Two levels down, where no file of the program's can pass for a run's record.
        self._top = folder.path / "program"
        self.own_folder, self._workspace = self._top / "out", Workspace(self._top / "code")
        self._inputs_file = self._top / "inputs.json"
        self.inputs: dict[str, str] = {}

    def prepare(self) -> bool:
        """Whether the run can resume: earlier attempts left files, made from the same data."""
        if self._work.parent:  # told to resume, it would take its own checkpoint for the parent's
            self._inherit(Isolation(self._work, self._work.parent))
            return False
        usage = self._workspace.close()
        self.inputs = read_json(self._inputs_file) or {}
        read = self._data_of(usage) if usage.started else []
        has_changed = any(
            changed_since(self._here, name, usage.started)
            for name in read
            if not is_within(name, self._shared)
        ) or any(
            self._contents.difference(name, then, self._contents.hash_of(name) or then)
            for name, then in self.inputs.items()
        )
        if has_changed:
            self.discard()
        else:
            self._record(read)
        self.own_folder.mkdir(parents=True, exist_ok=True)
        own = (self.own_folder, self._workspace.top)
        return "." in self._shared or any(names for top in own for *_, names in os.walk(top))

    def _inherit(self, parent: "Isolation") -> None:
        self.discard()
        directories = self._workspace.counterparts(parent._workspace, self._layout()[0])
        inheritance.copy_folders({parent.own_folder: self.own_folder, **directories})
        write_json(self._top / _INHERITED, stamps_of(self._top))

    def is_inherited(self, file: Path) -> bool:
        """Whether a file in its folder or working directory is still as its parent left it."""
        then = (read_json(self._top / _INHERITED) or {}).get(os.path.relpath(file, self._top))
        return then is not None and then[:2] == [file.stat().st_size, file.stat().st_mtime_ns]

    def discard(self) -> None:
        remove_folder(self._top)
        self.inputs = {}

    @contextmanager
    def working_directory(self) -> Iterator[Path]:
        is_private = "." not in self._shared or "tree" in self._identity
        for name in self._shared:
            if not ((self._here / name).exists() or Path(name).suffix):
                (self._here / name).mkdir(parents=True, exist_ok=True)
        common = [x for x in self._named if x[1] or is_within(x[0], self._shared)]
        data = {name for name, _, is_output in common if not is_output}
        if not is_private:
            data |= inputs.mentioned_paths(self._code, self._here)
        folders = [x for x in self._as_data(data) if (self._here / x).is_dir() or not is_private]
        others = {name for name, *_ in common} | set(self._shared) - {"."}
        place = self._workspace.open(*self._layout(), self._here) if is_private else self._here
        advice, code = _ADVICE.format("PATH"), self._code
        try:
            with (
                watching(self._contents, folders, others, self._shared, advice, code) as watched,
                self._guard_of_parents(others),
            ):
                yield place
            self.inputs |= watched
        finally:
            self._close(self._workspace.close())

    def _guard_of_parents(self, common: Collection[str]) -> AbstractContextManager[None]:
        if self._work.parent:
            return inheritance.guarding_the_parent(Isolation(self._work, self._work.parent)._top)
        return inheritance.guarding_common_folders(
            self._here, common if self._work.setup.is_parent else ()
        )

    def _layout(self) -> tuple[DirectoryLayout, Path]:
        """And the folder that it shows."""
        if "tree" in self._identity:
            exported = revisions.export_folder(self._work.cache, self._identity["tree"])
            layout = commit_layout(exported, self._identity["in"], self._shared)
            return layout, exported / self._identity["in"]
        covered = [name for name in self._code if not name.startswith("/")]
        reach = max((Path(x).parts.count("..") for x in self._relative_paths()), default=0)
        layout = project_layout(self._here, self._store, covered, self._shared, reach)
        absolute = [name for name, is_absolute, _ in self._named if is_absolute]
        layout.leave_out({x for x in self._contents.written() if is_within(x, absolute)})
        return layout, self._here

    def _relative_paths(self) -> set[str]:
        """Those that the command, or the program's source, spells out."""
        named = {name for name, is_absolute, _ in self._named if not is_absolute}
        covered = self._code
        return named | set(covered) | inputs.mentioned_paths(covered, self._here)

    def _as_data(self, names: set[str]) -> list[str]:
        return inputs.data_among(names, self._code, self._here)

    def _data_of(self, usage: Usage) -> list[str]:
        if "tree" in self._identity:  # its id covers all but the shared folders
            return self._as_data(usage.read & set(self._shared))
        if inputs.shows_what_was_read(usage, Path(self._work.setup.config["code.study"])):
            named = {name for name, _, is_output in self._named if not is_output}
            return self._as_data(inputs.read_paths(usage, named, self._code))
        outputs = {name for name, _, is_output in self._named if is_output}
        return self._as_data(self._relative_paths() - outputs)

    def _close(self, usage: Usage) -> None:
        if not usage.started:
            return
        data = self._data_of(usage)
        # Without access times, any link in the study's folder may have been written through.
        followed = usage.links & usage.read if usage.is_known else usage.links
        guarded = {x for x in followed if usage.is_known or not x.startswith("..")} | set(data)
        for name in sorted(guarded):
            changed = changed_since(self._here, name, usage.started)
            if changed and not is_within(changed, self._shared):
                self.discard()
                raise shared_file_error(changed, _ADVICE.format(name))
        self._record(data)

    def _record(self, names: list[str]) -> None:
        hashes = {name: self._contents.hash_of(name) for name in names}
        self.inputs |= {name: hashed for name, hashed in hashes.items() if hashed}
        write_json(self._inputs_file, self.inputs, durable=False)

    def repeated_download(self, place: Path) -> str | None:
        """Advice, if another run has written the same large files in its working directory."""
        if place == self._here:
            return None
        sizes: dict[str, dict[str, int]] = defaultdict(dict)
        for name, (size, *_) in stamps_of(place).items():
            sizes[name.partition("/")[0]][name] = size
        for top, own in sizes.items():
            if (total := sum(own.values())) >= _LARGE_DOWNLOAD_BYTES:
                largest = max(own, key=own.__getitem__)
                sign = (
                    self._work.cache / "downloads" / digest([largest, file_hash(place / largest)])
                )
                if read_json(sign) not in (None, self._work.run.training_id):
                    return (
                        f"Each run writes the same {total / 1e6:,.0f} MB to {top}. If that is a "
                        f"download, add 'shared: [{top}]' to the study to keep one copy."
                    )
                write_json(sign, self._work.run.training_id, durable=False)
        return None
