"""Merging an export into a store. What the store has finished is never replaced."""

import itertools
import json
import shlex
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ablations.records.digest import digest
from ablations.records.plan import Plan
from ablations.store.archive import MANIFEST, PROJECT, plans_in
from ablations.store.archive.checking import Refused, checked_plan
from ablations.store.files import file_name, write_bytes
from ablations.store.folders import WEIGHTS_REMOVED, RunFolder, TrainingFolder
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


def unpack(store: Store, path: Path, tasks: Collection[str]) -> Imported:
    room = shutil.disk_usage(next(x for x in (store.root, *store.root.parents) if x.exists())).free
    try:
        archive = zipfile.ZipFile(path)
        plan = checked_plan(archive, room)
        for task in {row.setup.task for own in plans_in(plan) for row in own.rows} - set(tasks):
            raise Refused(f"its task, {task}, needs a newer ablate")
    except Exception as error:  # damage can surface as nearly any error
        cause = str(error) if isinstance(error, Refused) else describe_exception(error)[:200]
        raise InputError(f"{path} cannot be imported: {cause}. Nothing was changed.") from None
    with archive:
        return _Merge(store, archive, plan).merge()


class _Merge:
    def __init__(self, store: Store, archive: zipfile.ZipFile, plan: Plan) -> None:
        self._store, self._archive, self._plan = store, archive, plan
        self._code = [x for x in archive.infolist() if x.filename.startswith("study/")]
        version = digest([(x.filename, x.CRC) for x in self._code])
        self._project = store.root / "imported" / file_name(f"{plan.name} {version}")

    def merge(self) -> Imported:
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
        return Imported(plan, len(results) - known, known, self._project if self._code else None)

    def _homed(self, text: str) -> str:
        return text.replace(PROJECT, json.dumps(str(self._project))[1:-1])

    def _write(self, name: str, place: Path) -> None:
        content = self._archive.read(name)
        if name.startswith("runs/") and place.name == "config.json":
            content = self._homed(content.decode()).encode()
        write_bytes(place, content)

    def _merge_training(self, folder: TrainingFolder, members: list[str]) -> None:
        prefix, root = f"runs/{folder.path.name}/", self._store.root
        ours, arrives_trained = folder.trained(), f"{prefix}trained.json" in members
        takes_training = ours is None and (arrives_trained or not folder.checkpoints[0].exists())
        if takes_training and arrives_trained:
            folder.drop_checkpoints()
            if f"{prefix}weights.pt" not in members:
                write_bytes(folder.path / WEIGHTS_REMOVED, b"")
        unscored = {
            parent
            for name in members
            if (parent := (root / name).parent) != folder.path
            and RunFolder(parent).record() is None
        }
        # The records last, as a worker writes them.
        order = {"trained.json": 1, "result.json": 2}
        for name in sorted(members, key=lambda name: order.get(PurePosixPath(name).name, 0)):
            place = root / name
            if place.parent in unscored or (takes_training and place.parent == folder.path):
                self._write(name, place)
        weights = f"{prefix}weights.pt"
        lacked = None if ours is None or folder.weights.exists() else ours.files
        if (
            lacked
            and weights in members
            and lacked.get("weights.pt") == self._archive.getinfo(weights).CRC
        ):
            self._write(weights, folder.weights)
            (folder.path / WEIGHTS_REMOVED).unlink(missing_ok=True)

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
