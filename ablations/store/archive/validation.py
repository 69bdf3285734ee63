"""All that an export must be before a byte of it is written. It may come from anyone."""

import json
import re
import zipfile
from pathlib import PurePosixPath

from ablations.records.plan import SET_NAME, Plan
from ablations.store.archive import FORMAT, MANIFEST, Manifest, plans_in
from ablations.store.folders import RunRecord, Trained
from ablations.store.migrations import read_plan

MOST_JSON_BYTES = 2**28
MOST_RATIO, RATIO_FROM = 500, 2**26
_ID = "[0-9a-f]{16}"
_NAME = r"(?!\.\.?(?:/|$))[^/\\:\0]{1,255}"
_MEMBER = re.compile(
    rf"runs/{_ID}/({_ID}/)?(?!{_ID}$){_NAME}|searches/{_ID}\.json|(sources/{_ID}|study)(/{_NAME})+"
)


class Refused(Exception):
    pass


def checked_manifest(archive: zipfile.ZipFile, room: int) -> Manifest:
    """`room` is the free disk space."""
    members = archive.infolist()
    names = {member.filename for member in members}
    if MANIFEST not in names:
        raise Refused(f"it has no {MANIFEST}")
    for member in members:
        name = member.filename
        if name != MANIFEST and not _MEMBER.fullmatch(name):
            raise Refused(f"it holds '{name}', which has no place in a store")
        if name.endswith(".json") and member.file_size > MOST_JSON_BYTES:
            raise Refused(f"{name} is larger than {MOST_JSON_BYTES >> 20} MiB")
        if member.file_size > max(RATIO_FROM, MOST_RATIO * member.compress_size):
            raise Refused(f"{name} unpacks to over {MOST_RATIO} times its size")
    if len(names) < len(members) or any(
        str(x) in names for y in names for x in PurePosixPath(y).parents
    ):
        raise Refused("it uses a name twice")
    if (size := sum(member.file_size for member in members)) > room:
        raise Refused(f"it unpacks to {size / 1e9:.1f} GB, and the disk has {room / 1e9:.1f} free")
    if broken := archive.testzip():
        raise Refused(f"{broken} is damaged")
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format"] > FORMAT:
        raise Refused(f"it has format {manifest['format']}, which needs a newer ablate")
    plan = read_plan(manifest["plan"])
    for own in plans_in(plan):
        _check_plan(own, is_included=own is not plan)
    for name in names:
        if name.endswith(".json") and not name.startswith("study/"):
            _check_record(archive, name, names)
    return Manifest.model_validate(manifest | {"plan": plan})


def _check_plan(plan: Plan, is_included: bool) -> None:
    """Whatever in it becomes a part of a path."""
    ids = [x for run in (*plan.all_runs(), *plan.left_behind) for x in (run.id, run.training_id)]
    ids += plan.answers
    for setup in plan.setups():
        ids += setup.repeats.values()
        ids += [hashed.rpartition("@")[2] for hashed in setup.plugins.values()]
        ids += filter(None, [setup.corpus, *setup.source_corpora, *setup.benchmark_corpora])
        if not all(map(SET_NAME.fullmatch, (plan.split, *plan.benchmarks, *setup.splits))):
            raise Refused("its plan names a split that cannot be a file's name")
    if (
        not plan.rows
        or (is_included and plan.included)
        or not all(re.fullmatch(_ID, x) for x in ids)
    ):
        raise Refused("its plan is damaged")


def _check_record(archive: zipfile.ZipFile, name: str, names: set[str]) -> None:
    value, path = json.loads(archive.read(name)), PurePosixPath(name)
    if path.name == "index.json" and path.parts[0] == "sources":
        if not all(f"{path.parent}/{file}" in names for file in value):
            raise Refused(f"a file that {name} lists is missing")
    elif path.name in ("trained.json", "result.json") and path.parts[0] == "runs":
        kind = Trained if path.name == "trained.json" else RunRecord
        record = kind.model_validate(value | {"files": value.get("files") or {}})
        if path.name == "result.json" and f"{path.parents[1]}/trained.json" not in names:
            raise Refused(f"{name} has no training")
        for file, checksum in record.files.items():
            member = f"{path.parent}/{file}"
            if not re.fullmatch(_NAME, file):
                raise Refused(f"{name} lists '{file}', which has no place in a run's folder")
            if member not in names and kind is RunRecord:
                raise Refused(f"{member} is missing")
            if member in names and checksum not in (None, archive.getinfo(member).CRC):
                raise Refused(f"{member} is not the file that its run wrote")
