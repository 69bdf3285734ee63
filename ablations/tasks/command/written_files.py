"""Which files a run's program wrote itself, and the scores in them, kept beside its output."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from ablations.store.files import read_json, write_bytes
from ablations.tasks.command.score_files import (
    TRAINER_STATE,
    Before,
    ScoreFile,
    common_start,
    own_part,
    read_score_file,
)
from ablations.tasks.project.sources import stamp
from lightning_modules.errors import SettingError

SCORE_FILES = "score-files.json"
IN_FOLDER = "{folder}/"
_USUAL = re.compile(
    rf"(.*/)?(metrics\.(json|csv)|(all|train|eval|test|predict)_results\.json|{TRAINER_STATE})"
)
_TEXT = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".log", ".out", ".yaml", ".yml")
_MOST_OTHERS = 1000


def checked_glob(scores: Any) -> str | None:
    if scores is None:
        return None
    if not isinstance(scores, str) or scores.startswith(("/", "~", "{here}")):
        cause = "scores must be a path in {folder} or in the working directory, such as "
        raise SettingError(f"{cause}out/results.json. All runs share an absolute path.", "scores")
    return os.path.normpath(scores)


def is_usual(name: str) -> bool:
    return bool(_USUAL.fullmatch(name))


def matches(name: str, glob: str) -> bool:
    """A placeholder other than {folder} matches anything, since a run sees only its own files."""
    if glob.startswith(IN_FOLDER) and not name.startswith(IN_FOLDER):
        return False
    name, glob = name.removeprefix(IN_FOLDER), glob.removeprefix(IN_FOLDER)
    parts = re.sub(r"\{(seed|args\.[^{}]+)\}", "*", glob).split("/")
    return name == glob or _parts_match(name.split("/"), parts)


def _parts_match(name: Sequence[str], glob: Sequence[str]) -> bool:
    if not (name and glob):
        return not (name or glob)
    if glob[0] == "**":
        return _parts_match(name, glob[1:]) or _parts_match(name[1:], glob)
    return fnmatchcase(name[0], glob[0]) and _parts_match(name[1:], glob[1:])


class WrittenFiles:
    """Made before the working directory opens, since reading it then would count as the program's.

    Files are known by their paths from the folder that holds `own_folder` and the workspace.
    """

    def __init__(self, own_folder: Path, glob: str | None) -> None:
        self._own_folder, self._top, self._glob = own_folder, own_folder.parent, glob
        self._existed = {x: stamp(self._top / x) for x in self._files()}
        # The working directory's place is not known yet, so any ending of a path may be its name.
        self._before = {x: self._read(x) for x in self._existed if self._may_hold_scores(x)}
        for key in self._before:
            os.utime(self._top / key, ns=(0, (self._top / key).stat().st_mtime_ns))
        first, latest = self._top / "before-the-run.json", self._top / "latest-attempt"
        if not first.exists():
            write_bytes(first, json.dumps(list(map(asdict, self._before.values()))).encode())
        latest.touch()
        self._inherited = [ScoreFile(**x) for x in json.loads(first.read_bytes())]
        self._run_began, self._attempt_began = (x.stat().st_mtime_ns for x in (first, latest))

    def _files(self) -> Iterator[str]:
        for folder, _, names in os.walk(self._top):
            paths = (Path(folder, name) for name in names if folder != str(self._top))
            yield from (str(x.relative_to(self._top)) for x in paths if not x.is_symlink())

    def _may_hold_scores(self, key: str) -> bool:
        ending = re.sub(rf"^({re.escape(IN_FOLDER)}|(\.\./)+)", "", self._glob or "")
        return is_usual(key) or matches(key, f"**/{ending}")

    def _read(self, key: str) -> ScoreFile:
        return read_score_file(self._top / key, key)

    def _may_have_been_read(self, key: str) -> bool:
        """Its access time was reset. Some file systems keep none, which reading it shows."""
        path = self._top / key
        if not path.is_file() or path.stat().st_atime_ns:
            return True
        with path.open("rb") as file:
            file.read(1)
        return not path.stat().st_atime_ns

    def keep(
        self,
        target: Path,
        place: Path,
        shown: Path,
        inputs: Iterable[Path],
        is_inherited: Callable[[Path], bool],
    ) -> None:
        """`place` was the working directory, and showed `shown`. The run read the `inputs`."""
        times = {x: (self._top / x).stat().st_mtime_ns for x in self._files()}
        own = sorted((x for x in times if times[x] >= self._run_began), key=times.__getitem__)
        names = {key: self._name(self._top / key, place) for key in own}
        chosen = [x for x in own if is_usual(x) or matches(names[x], self._glob or "")]
        chosen = [x for x in chosen if not is_inherited(self._top / x)]
        originals = {
            key: path
            for key, name in names.items()
            if not name.startswith(IN_FOLDER) and os.path.isfile(path := shown / name)  # noqa: PTH113
        }
        users = [read_score_file(originals[x], x) for x in chosen if x in originals]
        known = [*users, *self._inherited, *self._before.values()]
        was_read = {key: self._may_have_been_read(key) for key in {x.name for x in known}}
        foreign = [Before(x, was_read[x.name]) for x in (*users, *self._inherited)]
        # A Trainer that resumes from the user's checkpoint takes over that checkpoint's log.
        states = (x if x.name == TRAINER_STATE else x / TRAINER_STATE for x in inputs)
        foreign += [Before(read_score_file(x, str(x)), True) for x in states if x.is_file()]
        earlier = [Before(x, was_read[x.name]) for x in self._before.values()]
        files = []
        for file in _without_shorter_copies([self._read(key) for key in chosen]):
            whole, name = own_part(file, foreign), names[file.name]
            is_changed = stamp(self._top / file.name) != self._existed.get(file.name)
            is_new = is_changed and times[file.name] >= self._attempt_began
            new = own_part(file, [*foreign, *earlier]) if is_new else ScoreFile(name)
            rest = whole.rows[: len(whole.rows) - len(new.rows)]
            rest += [whole.entries] if whole.entries != new.entries else []
            problem = new.problem and new.problem.replace(file.name, name)
            changes = {"name": name, "problem": problem, "foreign": whole.foreign}
            files.append(asdict(replace(new, earlier_rows=rest)) | changes)
        texts = [x for x in own if x not in chosen and x.lower().endswith(_TEXT)][-_MOST_OTHERS:]
        # Of a file that may hold another run's lines, only a new run can tell which are its own.
        is_first = not any(x.lower().endswith(_TEXT) for x in self._existed)
        others = {names[x]: x if is_first and x not in originals else None for x in texts}
        record = {"files": files, "others": others}
        write_bytes(target, json.dumps(record).encode())

    def _name(self, path: Path, place: Path) -> str:
        if path.is_relative_to(self._own_folder):
            return f"{IN_FOLDER}{path.relative_to(self._own_folder)}"
        return os.path.relpath(path, place)


def _without_shorter_copies(files: Sequence[ScoreFile]) -> list[ScoreFile]:
    """Each of a Trainer's checkpoints holds the log up to its step."""
    kept: list[ScoreFile] = []
    for file in sorted(files, key=lambda x: -len(x.rows)):
        logs = (x.rows for x in kept if x.is_trainer_state and file.is_trainer_state)
        if not any(common_start(file.rows, x) == len(file.rows) for x in logs):
            kept.append(file)
    return [file for file in files if any(file is x for x in kept)]


class KeptFiles(NamedTuple):
    files: list[ScoreFile]
    """The oldest first."""
    others: list[str]
    """The names of the other text files that the program wrote."""
    is_complete: bool
    """Whether it has all that `scores` names."""


def kept_files(folder: Path, glob: str | None) -> KeptFiles:
    """A file that `scores` has named since the run is read now, and that costs no training."""
    if (record := read_json(folder / SCORE_FILES)) is None:
        return KeptFiles([], [], is_complete=not glob)
    files, others = [ScoreFile(**x) for x in record["files"]], []
    for name, key in record["others"].items():
        is_inside = key and key[0] != "/" and ".." not in Path(key).parts  # it may be imported
        if glob and matches(name, glob) and is_inside and (folder / "program" / key).is_file():
            files.append(read_score_file(folder / "program" / key, name))
        else:
            others.append(name)
    return KeptFiles(files, others, not any(glob and matches(x, glob) for x in others))
