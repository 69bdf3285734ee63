"""A run of a command: its place, its curve as it prints, and the ways in which it can fail."""

import math
import os
import shlex
import shutil
import signal
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from ablations.records.digest import digest
from ablations.records.plan import Setup
from ablations.store.files import write_bytes, write_json
from ablations.store.folders import Point, Trained, TrainingFolder, checksums
from ablations.store.sources import source_folder
from ablations.store.store import Store
from ablations.tasks.command import revisions, sources
from ablations.tasks.command.arguments import filled
from ablations.tasks.command.program import running
from ablations.tasks.command.scores import as_number, pattern_of, readable
from ablations.tasks.contract import Work
from ablations.tasks.environment import processor
from ablations.tasks.pruning import lags
from lightning_modules.errors import InputError

OUTPUT, METRICS = "output.txt", "metrics.json"
_SECONDS_BETWEEN_LOOKS = 1


def study_folder(setup: Setup) -> Path:
    return Path(setup.config["code.study"]).parent


def search_path() -> str:
    """With our own environment last, so that there is a `python` where none is activated."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])


def failure(cause: str, folder: TrainingFolder) -> InputError:
    with (folder.path / OUTPUT).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 10_000))
        lines = [x.strip() for x in readable(file.read()).splitlines() if x.strip(" ^~")]
    end = " | ".join(lines[-3:])[-300:]
    return InputError(f"{cause}. Its output ends: {end}" if end else f"{cause}. It printed nothing")


class _Curve:
    """Point n has the nth value of each metric."""

    def __init__(self, work: Work) -> None:
        names = dict.fromkeys([*work.setup.goals, "train_loss"])
        self._patterns = {x: pattern_of(x, work.setup.config["patterns"]) for x in names}
        self._seen = dict.fromkeys(names, 0)
        self._pruning = work.run.pruning
        self.points: list[Point] = []
        self.lagged = False

    def extend(self, text: str, elapsed: float) -> bool:
        """Whether it has grown."""
        before = dict(self._seen)
        for name, pattern in self._patterns.items():
            for value in map(as_number, pattern.findall(text)):
                if value is None:
                    continue
                nth = self._seen[name] = self._seen[name] + 1
                if nth > len(self.points):
                    self.points.append({"step": nth, "done": 0, "elapsed": elapsed})
                self.points[nth - 1][name] = value
                is_judged = self._pruning and self._pruning["key"] == name
                if is_judged and lags(self._pruning, self.points[:nth]):
                    # Cut here, so that the record does not depend on how fast it printed.
                    self.points, self.lagged = self.points[:nth], True
                    return True
        return before != self._seen


def _environment(late: Mapping[str, str], place: Path) -> dict[str, str]:
    return {
        **os.environ,
        **{f"ABLATE_{name.upper()}": value for name, value in late.items()},
        "PATH": search_path(),
        "PWD": str(place),
        "PYTHONUNBUFFERED": "1",
        # Python trusts bytecode whose source has the same size and second.
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def _python_path(setup: Setup, copy: Path) -> str:
    """The commit's modules come first, or an editable install would bring in the work tree's."""
    here = study_folder(setup).resolve()
    repository = here.joinpath(*[".."] * len(Path(setup.training_identity["in"]).parts)).resolve()
    roots = [x.resolve() for x in (*sources.python_roots(here), repository, repository / "src")]
    moved = [copy / x.relative_to(repository) for x in roots if x.is_relative_to(repository)]
    return os.pathsep.join(filter(None, [*map(str, moved), os.environ.get("PYTHONPATH")]))


def _keep_sources(setup: Setup, folder: TrainingFolder) -> None:
    """Under their paths from the study's folder, with `_parent` for `..`."""
    files = setup.training_identity["files"]
    kept = source_folder(Store(folder.path.parent.parent), digest(files))
    if not (kept / "index.json").exists():
        names = {name.replace("../", "_parent/"): study_folder(setup) / name for name in files}
        names = {x: path for x, path in names.items() if x[0] != "/" and sources.is_source(path)}
        for name, path in names.items():
            write_bytes(kept / "files" / name, path.read_bytes())
        write_json(kept / "index.json", [f"files/{name}" for name in names])


def _edited(name: str) -> InputError:
    return InputError(
        f"{name} changed after the study was planned, so this run would not be the one that its id "
        "names. Run the study again; if the program itself writes that file, put it under {folder}"
    )


def execute(work: Work, folder: TrainingFolder) -> Trained:
    setup, identity = work.setup, work.setup.training_identity
    # Two levels down, where no file of the program's can pass for a run's record.
    own, copy = folder.path / "program" / "out", folder.path / "program" / "code"
    own.mkdir(parents=True, exist_ok=True)
    for stale in (own / METRICS, folder.path / METRICS, folder.path / "history.json"):
        stale.unlink(missing_ok=True)
    here = study_folder(setup)
    stamps = {name: sources.stamp(here / name) for name in identity["files"]}
    if names := sources.differing(identity["files"], here):
        raise _edited(names[0])
    _keep_sources(setup, folder)
    late = {"seed": str(work.run.seed), "folder": str(own), "here": str(here)}
    if "tree" not in identity:
        return _watch(work, folder, late, _environment(late, here), stamps)
    exported = revisions.export_folder(work.cache, identity["tree"])
    revisions.copy_for_a_run(exported, copy)
    environment = _environment(late, copy / identity["in"])
    environment["PYTHONPATH"] = _python_path(setup, copy)
    try:
        return _watch(work, folder, late, environment, stamps)
    finally:
        revisions.keep_only_what_was_written(exported, copy)


def _watch(
    work: Work,
    folder: TrainingFolder,
    late: Mapping[str, str],
    environment: Mapping[str, str],
    stamps: Mapping[str, sources.Stamp],
) -> Trained:
    words, own = filled(work.setup.training_identity["words"], late), Path(late["folder"])
    timeout, curve = work.setup.config["timeout"] or math.inf, _Curve(work)
    print(f"$ {shlex.join(words)}", flush=True)
    started, seconds, edited = time.perf_counter(), 0.0, None
    with running(words, Path(environment["PWD"]), environment, folder.path / OUTPUT) as program:
        while program.status is None and seconds < timeout and not (curve.lagged or edited):
            printed = program.wait(min(_SECONDS_BETWEEN_LOOKS, timeout - seconds))
            seconds = time.perf_counter() - started
            if curve.extend(readable(printed), seconds):
                folder.write_history(curve.points)
            now = {name: sources.stamp(Path(late["here"], name)) for name in stamps}
            edited = next((name for name in stamps if now[name] != stamps[name]), None)
        status = program.status
    if edited:
        shutil.rmtree(own, ignore_errors=True)  # the next attempt must not resume from it
        raise _edited(edited)
    if status != 0 and not curve.lagged:
        raise failure(f"{Path(words[0]).name} {_ending(status, timeout)}", folder)
    if (own / METRICS).is_file():
        write_bytes(folder.path / METRICS, (own / METRICS).read_bytes())
    steps = len(curve.points)
    return Trained(
        status="pruned" if curve.lagged else "finished",
        cause=f"it lagged behind earlier trials at step {steps}" if curve.lagged else None,
        steps=steps,
        seconds=seconds,
        environment={"threads": str(work.threads), **processor()},
        files=checksums([folder.path / OUTPUT, folder.path / METRICS]),
    )


def _ending(status: int | None, timeout: float) -> str:
    if status is None:
        return f"passed its timeout of {timeout:g} s"
    if status > 0:
        return f"exited with code {status}"
    hint = ", perhaps because memory ran out" * (status == -signal.SIGKILL)
    return f"was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
