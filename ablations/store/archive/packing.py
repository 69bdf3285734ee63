"""Writing an export. It holds no corpus, no log, and no path of the machine that it came from."""

import json
import os
import re
import shlex
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ablations.records.plan import Plan, Run
from ablations.records.results import Counts
from ablations.store.archive import MANIFEST, PROJECT, WEIGHTS, Manifest, plans_in
from ablations.store.files import read_json
from ablations.store.folders import RunFolder, counts_as_bytes
from ablations.store.sources import kept_files, source_folder
from ablations.store.store import Store
from lightning_modules.errors import InputError

Condense = Callable[[Mapping[str, Counts]], Mapping[str, Counts]]


def pack(
    store: Store, plan: Plan, output: Path, weights: bool, condense: Condense | None = None
) -> int:
    """Returns the number of finished runs. With `condense`, it takes just their scores."""
    if output.exists() and not _is_an_export(output):
        raise InputError(f"{output} is there already, and is not an export. Name another file.")
    code = dict(_code(store, plan))
    paths = _portable_paths(plan, code)
    runs = {run.id: run for own in plans_in(plan) for run in own.all_runs()}
    files = {path for run in runs.values() for path in _files(store, run, weights)}
    rewritten: dict[Path, bytes] = {}
    if condense:
        rewritten = {x: y for run in runs.values() for x, y in _scores(store.folder(run), condense)}
        files = {x for x in files if x in rewritten or x.name in ("config.json", "history.json")}
    files |= {store.root / "searches" / f"{name}.json" for name in plan.answers}
    files |= {path for x in _hashes(plan) for path in source_folder(store, x).rglob("*.*")}
    output.parent.mkdir(parents=True, exist_ok=True)
    unfinished = output.with_name(f".{output.name}.unfinished")
    try:
        with zipfile.ZipFile(
            unfinished, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
        ) as archive:
            manifest = _portable(Manifest(plan=_leaving(plan)).model_dump(mode="json"), paths)
            archive.writestr(MANIFEST, json.dumps(manifest))
            for place, content in code.items():
                archive.writestr(f"study{_portable(place, paths).removeprefix(PROJECT)}", content)
            for path in sorted(x for x in files if x.is_file() and x.suffix != ".pyc"):
                name = path.relative_to(store.root).as_posix()
                if path.name == "config.json":
                    archive.writestr(name, json.dumps(_portable(read_json(path), paths)))
                elif path in rewritten:
                    archive.writestr(name, rewritten[path])
                else:
                    archive.write(path, name)
        unfinished.replace(output)
    finally:
        unfinished.unlink(missing_ok=True)
    return sum(store.folder(run).record() is not None for run in runs.values())


def _is_an_export(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, MANIFEST).exists()


def _leaving(plan: Plan) -> Plan:
    included = {name: _leaving(other) for name, other in plan.included.items()}
    return plan.model_copy(update={"home": "", "left_behind": [], "included": included})


def _hashes(plan: Plan) -> dict[str, str]:
    """Each fingerprint, with a reference that has it."""
    setups = [row.setup for own in plans_in(plan) for row in own.rows]
    setups += [x.setup for own in plans_in(plan) for row in own.rows for x in row.trials if x.setup]
    return {hashed: reference for setup in setups for reference, hashed in setup.plugins.items()}


def _files(store: Store, run: Run, weights: bool) -> Iterator[Path]:
    folder = store.folder(run)
    training, trained = folder.training.path, folder.training.trained()
    if trained is None and not (weights and folder.training.checkpoints[0].exists()):
        return
    names = ["config.json", "history.json", "trained.json", "tokenizer.model", *WEIGHTS]
    names += trained.files if trained else ()
    yield from (training / name for name in names if weights or name not in WEIGHTS)
    if record := folder.record():
        yield from (folder.path / name for name in ("config.json", "result.json", *record.files))
        yield from (path for split in record.splits for path in folder.files(split))


def _scores(folder: RunFolder, condense: Condense) -> Iterator[tuple[Path, bytes]]:
    """A run's records and counts, as if it had written no other file."""
    trained, record = folder.training.trained(), folder.record()
    if trained is None or record is None:
        return
    counts = {
        folder.files(split)[1]: counts_as_bytes(condense(found))
        for split in record.splits
        if (found := folder.counts(split))
    }
    yield from counts.items()
    for path, own, files in (
        (folder.training.path / "trained.json", trained, {}),
        (folder.path / "result.json", record, {x.name: zlib.crc32(y) for x, y in counts.items()}),
    ):
        yield path, json.dumps(own.model_dump() | {"files": files}).encode()


def _code(store: Store, plan: Plan) -> Iterator[tuple[str, bytes]]:
    """The study and its plug-ins as they were run, each under the path that it had."""
    for own in plans_in(plan):
        if not _is_shipped(own):
            yield own.source, own.study_text.encode()
        for row in own.rows:
            for name, kept_file in kept_files(store, row.setup).items():
                yield os.path.normpath(Path(own.source).parent / name), kept_file.read_bytes()
    for hashed, reference in _hashes(plan).items():
        kept, file = source_folder(store, hashed), reference.rpartition(":")[0]
        names = read_json(kept / "index.json") or []
        if file.endswith(".py") and names:
            top = Path(file).parents[names[0].count("/")]
            yield from ((str(top / name), (kept / name).read_bytes()) for name in names)


def _is_shipped(plan: Plan) -> bool:
    return (
        shlex.split(plan.command)[2:3] == [Path(plan.source).stem]
        and "studies" in Path(plan.source).parts
    )


def _portable_paths(plan: Plan, code: Mapping[str, bytes]) -> dict[str, str]:
    """Folders and files of this machine, the longest first, each with what stands for it."""
    plans, paths = plans_in(plan), dict[str, str]()
    if code:
        root = os.path.commonpath([Path(path).parent for path in code])
        paths[root.rstrip("/") + "/"] = f"{PROJECT}/"
    data = {row.setup.config.get("data.path") for own in plans for row in own.rows}
    paths |= {x: Path(x).name for x in data if x and not x.startswith(tuple(paths))}
    paths |= {x.source: f"{PROJECT}/studies/{Path(x.source).name}" for x in plans if _is_shipped(x)}
    return dict(sorted(paths.items(), key=lambda pair: -len(pair[0])))


def _portable(value: Any, paths: Mapping[str, str], key: str = "") -> Any:
    if key == "study_text" or key.endswith("identity"):
        return value
    if isinstance(value, dict):
        return {_portable(name, paths): _portable(x, paths, name) for name, x in value.items()}
    if isinstance(value, list):
        return [_portable(x, paths) for x in value]
    if isinstance(value, str):
        for path, stand_in in paths.items():
            if f"{value}/" == path:
                return stand_in.rstrip("/")
            value = re.sub(rf"(?<![\w/.]){re.escape(path)}", stand_in.replace("\\", r"\\"), value)
    return value
