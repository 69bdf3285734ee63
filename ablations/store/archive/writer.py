"""Writing an export. It holds no corpus, no log, no secret, and no path of its machine."""

import json
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ablations.records.locations import benchmark_paths, data_locations
from ablations.records.plan import Plan, Run
from ablations.records.results import Counts
from ablations.redaction import Secrets, hidden, without_secrets
from ablations.store.archive import MANIFEST, PROGRAM_OUTPUT, PROJECT, WEIGHTS, Manifest, plans_in
from ablations.store.archive.code import (
    code_files,
    is_named,
    is_shipped,
    plugin_files,
    plugin_hashes,
)
from ablations.store.files import read_json
from ablations.store.folders import RunFolder, TrainingFolder, checksums, counts_as_bytes
from ablations.store.sources import source_folder
from ablations.store.store import Store
from lightning_modules.errors import InputError

Condense = Callable[[Mapping[str, Counts]], Mapping[str, Counts]]


@dataclass(frozen=True)
class Extras:
    """What goes in only on request."""

    weights: bool = False
    imports: bool = False
    program_output: bool = False


@dataclass
class Packing:
    """The files go by their paths in the export."""

    finished_runs: int = 0
    files: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    redacted: list[str] = field(default_factory=list)
    lacks_program_output: bool = False


def pack(
    store: Store, plan: Plan, output: Path, extras: Extras, condense: Condense | None = None
) -> Packing:
    """With `condense`, it takes just the runs' scores."""
    if output.exists() and not _is_an_export(output):
        raise InputError(f"{output} is there already, and is not an export. Name another file.")
    output.parent.mkdir(parents=True, exist_ok=True)
    unfinished = output.with_name(f".{output.name}.unfinished")
    try:
        with zipfile.ZipFile(
            unfinished, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
        ) as archive:
            packed = _Packer(store, plan, archive, extras).pack(condense)
        unfinished.replace(output)
    finally:
        unfinished.unlink(missing_ok=True)
    return packed


class _Packer:
    def __init__(self, store: Store, plan: Plan, archive: zipfile.ZipFile, extras: Extras) -> None:
        self._store, self._plan, self._archive, self._extras = store, plan, archive, extras
        self._secrets = Secrets.of(x for own in plans_in(plan) for x in own.setups())
        self._code = list(code_files(store, plan))
        studies = [own.source for own in plans_in(plan) if not is_shipped(own)]
        self._paths = _portable_paths(plan, [*studies, *(file.place for file in self._code)])
        self._packed = Packing()

    def pack(self, condense: Condense | None) -> Packing:
        store, packed, shareable = self._store, self._packed, without_secrets(self._plan)
        for own, shared in zip(plans_in(self._plan), plans_in(shareable), strict=True):
            if not is_shipped(own):
                self._add_code(own.source, own.study_text, shared.study_text)
        self._add_imports_and_scripts()
        runs = {run.id: run for own in plans_in(self._plan) for run in own.all_runs()}
        for folder in sorted({store.folder(run).training for run in runs.values()}, key=str):
            self._add_training(folder, scores_only=condense is not None)
        for run in runs.values():
            self._add_run(run, condense)
        for name in self._plan.answers:
            answer = read_json(path := store.root / "searches" / f"{name}.json")
            if hidden("", answer) == answer:  # a search may choose among secrets
                self._add(path)
        manifest = Manifest(plan=_leaving(shareable), incomplete=packed.left_out + packed.redacted)
        portable = _portable(manifest.model_dump(mode="json"), self._paths)
        self._archive.writestr(MANIFEST, json.dumps(portable))
        return packed

    def _add(self, path: Path, content: bytes | str | None = None) -> None:
        name = path.relative_to(self._store.root).as_posix()
        if content is not None:
            self._archive.writestr(name, content)
        elif path.name == "config.json" and (config := read_json(path)):
            self._archive.writestr(name, json.dumps(_portable(hidden("", config), self._paths)))
        elif path.is_file():
            self._archive.write(path, name)

    def _in_export(self, place: str) -> str:
        return str(_portable(place, self._paths).removeprefix(f"{PROJECT}/"))

    def _add_code(self, place: str, text: str, shareable: str) -> None:
        if (name := self._in_export(place)) not in self._packed.files:
            self._archive.writestr(f"study/{name}", shareable.encode(errors="surrogateescape"))
            self._packed.files.append(name)
            self._packed.redacted += [name] if shareable != text else []

    def _shareable(self, path: Path) -> tuple[str, str]:
        """A file's text, with its secrets and without."""
        text = path.read_bytes().decode(errors="surrogateescape")
        return text, self._secrets.hide_in_file(text, is_code=path.suffix == ".py")

    def _add_imports_and_scripts(self) -> None:
        for file in self._code:
            if file.is_named or self._extras.imports:
                self._add_code(file.place, *self._shareable(file.kept))
        names = {self._in_export(file.place) for file in self._code}
        self._packed.left_out = sorted(names - set(self._packed.files))
        by_source = {
            x.rpartition("@")[2]: x for x in sorted(plugin_hashes(self._plan), key=is_named)
        }
        for hashed in by_source.values():
            files = plugin_files(self._store, hashed)
            if (len(files) == 1 and is_named(hashed)) or self._extras.imports:
                for path in files:
                    self._add(path, self._shareable(path)[1].encode(errors="surrogateescape"))
                self._add(source_folder(self._store, hashed) / "index.json")

    def _add_training(self, folder: TrainingFolder, scores_only: bool) -> None:
        """Its record lists all its files, so that a later export can bring the others."""
        trained = folder.trained()
        if trained is None and not (self._extras.weights and folder.checkpoints[0].exists()):
            return
        listed = dict(trained.files) if trained else {}
        own = [] if scores_only else dict.fromkeys(["tokenizer.model", *WEIGHTS, *listed])
        for path in (folder.path / name for name in ("config.json", "history.json", *own)):
            if PROGRAM_OUTPUT.fullmatch(path.name) and not self._extras.program_output:
                self._packed.lacks_program_output = True
            elif PROGRAM_OUTPUT.fullmatch(path.name) and path.exists():
                listed[path.name] = self._add_without_secrets(path)
            elif self._extras.weights or path.name not in WEIGHTS:
                self._add(path)
        if trained:
            self._add(folder.path / "trained.json", json.dumps(vars(trained) | {"files": listed}))

    def _add_without_secrets(self, path: Path) -> int | None:
        """A line at a time, since it may be large. Returns the checksum of what was added."""
        with tempfile.TemporaryDirectory() as scratch:
            with path.open("rb") as source, (copy := Path(scratch, path.name)).open("wb") as target:
                while lines := b"".join(source.readlines(2**20)):
                    text = self._secrets.hide_in_file(lines.decode(errors="surrogateescape"))
                    target.write(text.encode(errors="surrogateescape"))
            self._archive.write(copy, path.relative_to(self._store.root).as_posix())
            return checksums([copy])[path.name]

    def _add_run(self, run: Run, condense: Condense | None) -> None:
        folder = self._store.folder(run)
        if not (folder.training.trained() and (record := folder.record())):
            return
        self._packed.finished_runs += 1
        self._add(folder.path / "config.json")
        if condense:
            for path, content in _condensed(folder, condense):
                self._add(path, content)
        else:
            for name in ("result.json", *record.files):
                self._add(folder.path / name)


def _is_an_export(path: Path) -> bool:
    return zipfile.is_zipfile(path) and zipfile.Path(path, MANIFEST).exists()


def _leaving(plan: Plan) -> Plan:
    included = {name: _leaving(other) for name, other in plan.included.items()}
    return plan.model_copy(update={"home": "", "left_behind": [], "included": included})


def _condensed(folder: RunFolder, condense: Condense) -> Iterator[tuple[Path, bytes]]:
    """A run's record and counts, as if it had written no other file."""
    record = folder.record()
    assert record is not None
    counts = {
        folder.files(split)[1]: counts_as_bytes(condense(found))
        for split in record.splits
        if (found := folder.counts(split))
    }
    yield from counts.items()
    thinner = {"files": {x.name: zlib.crc32(y) for x, y in counts.items()}, "is_condensed": True}
    yield folder.path / "result.json", json.dumps(record.model_dump() | thinner).encode()


def _portable_paths(plan: Plan, code: Collection[str]) -> dict[str, str]:
    """Folders and files of this machine, the longest first, each with what stands for it."""
    plans, paths = plans_in(plan), dict[str, str]()
    if code:
        root = os.path.commonpath([Path(path).parent for path in code])
        paths[root.rstrip("/") + "/"] = f"{PROJECT}/"
    configs = [setup.config for own in plans for setup in own.setups()]
    data = {x for own in configs for x in (*data_locations(own, "path"), *benchmark_paths(own))}
    paths |= {x: Path(x).name for x in data if not x.startswith(tuple(paths))}
    paths |= {x.source: f"{PROJECT}/studies/{Path(x.source).name}" for x in plans if is_shipped(x)}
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
