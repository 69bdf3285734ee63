"""A run of a command: its place, its curve as it prints, and the ways in which it can fail."""

import math
import re
import shlex
import signal
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from ablations.records.digest import digest
from ablations.records.plan import Setup
from ablations.records.results import VALIDATION
from ablations.store.archive import PREDICTIONS
from ablations.store.files import write_bytes, write_json
from ablations.store.folders import Ending, Point, Trained, TrainingFolder, checksums
from ablations.store.sources import source_folder
from ablations.store.store import Store
from ablations.tasks.command.arguments import filled
from ablations.tasks.command.environment import (
    package_versions,
    program_environment,
    revision_python_path,
    with_reseeding,
)
from ablations.tasks.command.mentions import MOST_POINTS
from ablations.tasks.command.output import RESUMED, Output, ending_of, ends_with_a_nan_loss
from ablations.tasks.command.program import running
from ablations.tasks.command.scores import METRICS, METRICS_TIME, OUTPUT, ProgramReport
from ablations.tasks.command.written_files import SCORE_FILES, WrittenFiles
from ablations.tasks.contract import Work
from ablations.tasks.environment import processor
from ablations.tasks.project import revisions, sources
from ablations.tasks.project.isolation import Isolation, study_folder
from ablations.tasks.pruning import lags_at
from lightning_modules.errors import InputError

_MOST_QUOTED = 300
_SECONDS_BETWEEN_READS = 1
_BUFFERING_PIPE = re.compile(r"(?<!2>&1)(?<!2>&1 )\| *(e?grep|sed|awk|tr|cut|tail|sort|uniq)\b")


def failure(cause: str, folder: TrainingFolder) -> InputError:
    lines = [x.strip() for x in ending_of(folder.path / OUTPUT).splitlines() if x.strip(" ^~")]
    end = " | ".join(lines[-3:])
    if len(end) > _MOST_QUOTED:  # at a space, since a part of a secret would not be recognized
        end = end[-_MOST_QUOTED:].partition(" ")[2] or "…"
    return InputError(f"{cause}. Its output ends: {end}" if end else f"{cause}. It printed nothing")


class _History:
    """Point n has the nth value of each metric, over all of the run's attempts."""

    def __init__(self, work: Work, folder: TrainingFolder) -> None:
        self._names = list(dict.fromkeys([*work.setup.goals, "train_loss"]))
        self.output = Output(self._names, work.setup.config["patterns"])
        self._folder, self._pruning = folder, work.run.pruning
        self._elapsed: list[float] = []
        self.points: list[Point] = []
        self.is_pruned = False

    def update(self, seconds: float, has_ended: bool) -> None:
        self.output.read(self._folder.path / OUTPUT)
        if has_ended:
            self.output.finish()
        curves = {name: self.output.mentions[name].curve() for name in self._names}
        length = max(map(len, curves.values()))
        self._elapsed += [seconds] * (length - len(self._elapsed))
        points: list[Point] = [{"done": 0, "elapsed": x} for x in self._elapsed[:length]]
        for name, curve in curves.items():
            step = 0
            for point, (value, _, skipped) in zip(points, curve, strict=False):
                step += 1 + skipped
                point |= {name: value, "step": point.get("step", step)}
        if self._pruning:
            judged = curves[self._pruning["key"]][:MOST_POINTS]
            lagging = (n for n, x in enumerate(judged) if lags_at(self._pruning, n, x.value))
            if (nth := next(lagging, None)) is not None:
                # Cut here, so that the record does not depend on how fast it printed.
                points, self.is_pruned = points[: nth + 1], True
        if points != self.points:
            self.points = points
            self._folder.write_history(points)

    def ends_with_nan(self, metrics: Sequence[str]) -> bool:
        last = (self.output.mentions[name].likeliest() for name in metrics)
        values = (x.value for x in last if x and x.value is not None)
        return not all(map(math.isfinite, values)) or ends_with_a_nan_loss(
            self._folder.path / OUTPUT
        )


def add_written_curves(report: ProgramReport, setup: Setup, folder: TrainingFolder) -> None:
    """In place of the printed ones, except in a trial: later ones are pruned by what they print."""
    points = folder.history()
    kept = {name for x in points for name in x} if setup.splits == [VALIDATION] else set()
    curves = {name: curve for name, curve in report.curves() if name not in kept}
    for name, curve in curves.items():
        last = points[-1] if points else {"done": 0, "elapsed": 0, "step": 0}
        clock = {"done": last["done"], "elapsed": last["elapsed"]}
        points += [clock | {"step": last["step"] + n + 1} for n in range(len(curve) - len(points))]
        for n, point in enumerate(points):
            point.pop(name, None)
            point |= {name: curve[n]} if n < len(curve) else {}
    if curves:
        folder.write_history([x for x in points if x.keys() - {"done", "elapsed", "step"}])


def command_line(setup: Setup, seed: int, own_folder: Path) -> tuple[list[str], dict[str, str]]:
    """And the value of each late placeholder."""
    late = {"seed": str(seed), "folder": str(own_folder), "here": str(study_folder(setup))}
    return filled(setup.details["words"], late, setup.config["arguments"]), late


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


def _predictions_in(folder: Path) -> list[Path]:
    return [x for x in sorted(folder.glob("*")) if PREDICTIONS.fullmatch(x.name) and x.is_file()]


def _edited(name: str) -> InputError:
    return InputError(
        f"{name} changed after the study was planned, so this run would not be the one that its id "
        "names. Run the study again; if the program itself writes that file, put it under {folder}"
    )


class Execution:
    def __init__(self, work: Work, folder: TrainingFolder) -> None:
        self._work, self._folder, self._here = work, folder, study_folder(work.setup)
        self._isolation, self._history = Isolation(work, folder), _History(work, folder)
        self._files = work.setup.training_identity["files"]
        self._stamps = {name: sources.stamp(self._here / name) for name in self._files}
        self._timeout = work.setup.config["timeout"] or math.inf
        self._seconds, self._printed_before_metrics = 0.0, 0

    def run(self) -> Trained:
        setup, folder, isolation = self._work.setup, self._folder, self._isolation
        if names := sources.differing(self._files, self._here):
            raise _edited(names[0])
        _keep_sources(setup, folder)
        self._begin(resumes=isolation.prepare())
        words, late = command_line(setup, self._work.run.seed, isolation.own_folder)
        written_files = WrittenFiles(isolation.own_folder, setup.config["scores"])
        with isolation.working_directory() as place:
            status = self._watch(words, place, self._environment(late, place))
        if edited := self._edited_file():
            isolation.discard()  # the next attempt must not resume from it
            raise _edited(edited)
        if (written := isolation.own_folder / METRICS).is_file():
            write_bytes(folder.path / METRICS, written.read_bytes())
            write_json(folder.path / METRICS_TIME, self._printed_before_metrics)
        for path in _predictions_in(isolation.own_folder):
            if not isolation.is_inherited(path):
                write_bytes(folder.path / path.name, path.read_bytes())
        inputs = map(self._here.joinpath, isolation.inputs)
        shown, is_inherited = self._shown_folder(), isolation.is_inherited
        written_files.keep(folder.path / SCORE_FILES, place, shown, inputs, is_inherited)
        kept = [folder.path / name for name in (OUTPUT, METRICS, METRICS_TIME, SCORE_FILES)]
        report = ProgramReport(folder.path, setup)
        ending, cause = self._ending(Path(words[0]).name, status, report)
        if ending != "pruned":
            add_written_curves(report, setup, folder)
        if advice := isolation.repeated_download(place):
            self._work.warn(advice)
        texts = [sources.text_of(self._here / x) for x in self._files if x.endswith(".py")]
        return Trained(
            status=ending,
            cause=cause,
            steps=int(points[-1]["step"]) if (points := folder.history()) else 0,
            seconds=self._seconds,
            environment={
                **package_versions(words[0], self._here, texts),
                "threads": str(self._work.threads),
                **processor(),
            },
            files=checksums([*kept, *_predictions_in(folder.path)]),
            inputs=isolation.inputs,
        )

    def _begin(self, resumes: bool) -> None:
        """A program that resumes prints only the rest of its curve, so its output is kept."""
        path = self._folder.path
        stale = (METRICS, METRICS_TIME, SCORE_FILES, "history.json", *([] if resumes else [OUTPUT]))
        for name in stale:
            (path / name).unlink(missing_ok=True)
        for copy in _predictions_in(path):
            copy.unlink()
        (self._isolation.own_folder / METRICS).unlink(missing_ok=True)
        if (path / OUTPUT).exists():
            with (path / OUTPUT).open("ab") as file:
                file.write(RESUMED)

    def _environment(self, late: Mapping[str, str], place: Path) -> dict[str, str]:
        environment = program_environment(late, place, self._work.threads)
        if (subfolder := self._work.setup.training_identity.get("in")) is not None:
            copy = Path(*place.parts[: len(place.parts) - len(Path(subfolder).parts)])
            environment["PYTHONPATH"] = revision_python_path(self._here, subfolder, copy)
        return with_reseeding(environment) if self._work.setup.config["reseed"] else environment

    def _shown_folder(self) -> Path:
        identity = self._work.setup.training_identity
        if "tree" not in identity:
            return self._here
        return revisions.export_folder(self._work.cache, identity["tree"]) / str(identity["in"])

    def _edited_file(self) -> str | None:
        return next(
            (x for x, y in self._stamps.items() if sources.stamp(self._here / x) != y), None
        )

    def _watch(self, words: Sequence[str], place: Path, variables: Mapping[str, str]) -> int | None:
        """The exit status, or None if the program had to be stopped."""
        print(f"$ {shlex.join(words)}", flush=True)
        output, metrics = self._folder.path / OUTPUT, self._isolation.own_folder / METRICS
        started, known = time.perf_counter(), None
        with running(words, place, variables, output) as program:
            while program.status is None and self._seconds < self._timeout:
                program.wait(min(_SECONDS_BETWEEN_READS, self._timeout - self._seconds))
                self._seconds = time.perf_counter() - started
                if (written := sources.stamp(metrics)) and written != known:
                    known, printed = written, output.stat()
                    is_later = written[1] > printed.st_mtime_ns
                    self._printed_before_metrics = (
                        printed.st_size if is_later else self._history.output.bytes_read
                    )
                self._history.update(self._seconds, has_ended=program.status is not None)
                if self._history.is_pruned or self._edited_file():
                    break
            return program.status

    def _has_a_buffering_pipe(self) -> bool:
        """What passes through it comes out late, so scores may follow a crash's traceback."""
        scripts = (self._here / x for x in self._files if x.endswith((".sh", ".bash")))
        texts = [*map(sources.text_of, scripts), " ".join(self._work.setup.details["words"])]
        return any(_BUFFERING_PIPE.search(x) and "pipefail" not in x for x in texts)

    def _ending(
        self, program: str, status: int | None, report: ProgramReport
    ) -> tuple[Ending, str | None]:
        history, goals = self._history, list(self._work.setup.goals)
        if history.is_pruned:
            return "pruned", f"it lagged behind earlier trials at step {len(history.points)}"
        is_out_of_order = history.output.crash is not None and self._has_a_buffering_pipe()
        has_crashed = status != 0 or history.output.has_crashed() or is_out_of_order
        if has_crashed and (history.ends_with_nan(goals) or report.ends_with_nan()):
            return "diverged", "it printed a value that is not finite, and then crashed"
        if status == 0 and is_out_of_order:
            cause = f"{program} printed a traceback, and a pipe hides its exit code"
            raise failure(f"{cause}; add 'set -o pipefail' to the script", self._folder)
        if status == 0 and has_crashed and self._work.setup.is_parent:  # no scoring will notice
            raise failure(f"{program} crashed, although it exited with code 0", self._folder)
        if status == 0 and self._work.setup.is_parent and history.ends_with_nan(goals):
            return "diverged", "it printed a value that is not finite"
        if status == 0:
            return "finished", None
        raise failure(f"{program} {_describe_exit(status, self._timeout)}", self._folder)


def _describe_exit(status: int | None, timeout: float) -> str:
    if status is None:
        return f"passed its timeout of {timeout:g} s"
    if status > 0:
        return f"exited with code {status}"
    hint = ", perhaps because memory ran out" if status == -signal.SIGKILL else ""
    return f"was ended by signal {-status} ({signal.strsignal(-status)}){hint}"
