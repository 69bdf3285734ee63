"""Merging an export into a store. What the store has finished is only ever completed."""

import itertools
import json
import shlex
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ablations.records.digest import digest
from ablations.records.plan import Plan
from ablations.store.archive import MANIFEST, PROJECT, plans_in
from ablations.store.archive.validation import Refused, checked_manifest
from ablations.store.files import file_name, write_bytes
from ablations.store.folders import WEIGHTS_REMOVED, RunFolder, RunRecord, Trained, TrainingFolder
from ablations.store.removal import claiming, require_unclaimed
from ablations.store.store import Store
from lightning_modules.errors import InputError, describe_exception


@dataclass(frozen=True)
class Imported:
    plan: Plan
    added: int
    known: int
    """Runs that the store had already."""
    project: Path | None
    """Where the study file and its code were put."""
    incomplete: list[str]
    """The files there that are missing, or have had a secret removed."""


def unpack(store: Store, path: Path, is_known_task: Callable[[str], bool]) -> Imported:
    room = shutil.disk_usage(next(x for x in (store.root, *store.root.parents) if x.exists())).free
    try:
        archive = zipfile.ZipFile(path)
        manifest = checked_manifest(archive, room)
        plan = manifest.plan
        for task in {row.setup.task for own in plans_in(plan) for row in own.rows}:
            if not is_known_task(task):
                raise Refused(f"its task, {task}, needs a newer ablate")
    except Exception as error:  # damage can surface as nearly any error
        cause = str(error) if isinstance(error, Refused) else describe_exception(error)[:200]
        raise InputError(f"{path} cannot be imported: {cause}. Nothing was changed.") from None
    with archive:
        return _Merge(store, archive, plan).merge(manifest.incomplete)


def _gains(
    ours: RunRecord | None,
    our_training: Trained | None,
    theirs: RunRecord | None,
    their_training: Trained | None,
) -> bool:
    """Whether a run in an export is new to the store, or is the whole of what it has in part."""
    if ours is None or theirs is None:
        return ours is None

    def is_whole(record: RunRecord, training: Trained | None) -> bool:
        return not record.is_condensed and bool(training and training.files)

    is_same = ours.seconds == theirs.seconds
    return is_same and is_whole(theirs, their_training) and not is_whole(ours, our_training)


class _Merge:
    def __init__(self, store: Store, archive: zipfile.ZipFile, plan: Plan) -> None:
        self._store, self._archive, self._plan = store, archive, plan
        self._code = [x for x in archive.infolist() if x.filename.startswith("study/")]
        version = digest([(x.filename, x.CRC) for x in self._code])
        self._project = store.root / "imported" / file_name(f"{plan.name} {version}")

    def merge(self, incomplete: list[str]) -> Imported:
        store, names = self._store, self._archive.namelist()
        trainings = defaultdict(list)
        for name in (name for name in names if name.startswith("runs/")):
            trainings[TrainingFolder(store.root.joinpath(*name.split("/")[:2]))].append(name)
        store.plans()  # a damaged store refuses now
        require_unclaimed(trainings)
        store.create()
        results = [
            RunFolder((store.root / x).parent)
            for x in names
            if x.startswith("runs/") and x.endswith("/result.json")
        ]
        known = sum(folder.record() is not None for folder in results)
        for name in sorted(names, key=lambda name: name.endswith("index.json")):
            top, _, rest = name.partition("/")
            place = self._project / rest if top == "study" else store.root / name
            if name != MANIFEST and top != "runs" and not place.exists():
                self._write(name, place)
        for folder, members in trainings.items():
            with claiming([folder]):
                self._merge_training(folder, members)
        plan = Plan.model_validate_json(self._homed(self._plan.model_dump_json()))
        included = {name: self._remember(other) for name, other in plan.included.items()}
        plan = self._remember(plan.model_copy(update={"included": included}))
        project = self._project if self._code else None
        return Imported(plan, len(results) - known, known, project, incomplete)

    def _homed(self, text: str) -> str:
        return text.replace(PROJECT, json.dumps(str(self._project))[1:-1])

    def _write(self, name: str, place: Path) -> None:
        content = self._archive.read(name)
        if name.startswith("runs/") and place.name == "config.json":
            content = self._homed(content.decode()).encode()
        write_bytes(place, content)

    def _merge_training(self, folder: TrainingFolder, members: list[str]) -> None:
        by_folder = defaultdict(list)
        # The records last, as a worker writes them.
        for name in sorted(
            members, key=lambda name: name.endswith(("trained.json", "result.json"))
        ):
            by_folder[(self._store.root / name).parent].append(name)
        own, ours = by_folder.pop(folder.path, []), folder.trained()
        theirs = self._record_among(own)
        for path, names in by_folder.items():
            if _gains(RunFolder(path).record(), ours, self._record_among(names), theirs):
                own += names
        wanted = [x for x in own if self._is_wanted(folder, x, ours, theirs)]
        if theirs and not ours:
            folder.drop_checkpoints()
            write_bytes(folder.path / WEIGHTS_REMOVED, b"")  # until they turn out to have come
        for name in wanted:
            self._write(name, self._store.root / name)
        if folder.can_be_scored():
            (folder.path / WEIGHTS_REMOVED).unlink(missing_ok=True)

    def _record_among(self, names: list[str]) -> RunRecord | None:
        if not names or not names[-1].endswith(("trained.json", "result.json")):
            return None
        stored = json.loads(self._archive.read(names[-1]))
        unlisted = dict.fromkeys(PurePosixPath(name).name for name in names[:-1])
        return RunRecord.model_validate({"files": unlisted} | stored)

    def _is_wanted(
        self, folder: TrainingFolder, name: str, ours: Trained | None, theirs: Trained | None
    ) -> bool:
        """A finished training only gains files that it lacks, and only its own."""
        place = self._store.root / name
        if place.parent != folder.path:
            return True
        if ours is None:
            return theirs is not None or not folder.checkpoints[0].exists()
        if not ours.files and theirs and theirs.files:  # an earlier export of scores listed none
            return ours.seconds == theirs.seconds
        return not place.exists() and ours.files.get(place.name) == self._archive.getinfo(name).CRC

    def _remember(self, plan: Plan) -> Plan:
        """Over the same study if it has come further, and beside any other of its title."""
        store, stored = self._store, {x.title: x for x in self._store.plans()}

        def finished(own: Plan) -> int:
            return sum(store.folder(run).record() is not None for run in own.needed_runs())

        words = shlex.split(plan.command)
        if Path(plan.source).is_relative_to(self._project) and Path(plan.source).exists():
            plan = plan.model_copy(
                update={"command": shlex.join([*words[:2], plan.source, *words[3:]])}
            )
        for title in (plan.title + f" #{n}" * (n > 1) for n in itertools.count(1)):
            if (ours := stored.get(title)) is None:
                break
            shared = {x.id for x in ours.all_runs()} & {x.id for x in plan.all_runs()}
            if shared and (ours.study_text, ours.rule) == (plan.study_text, plan.rule):
                if finished(ours) >= finished(plan):
                    return store.remember(ours)
                plan = plan.model_copy(update={"source": ours.source, "command": ours.command})
                break
        return store.remember(plan.model_copy(update={"title": title}))
