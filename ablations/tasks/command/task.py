"""Any program as a task. Variants change its arguments, or the commit that it runs in."""

import contextlib
import json
import math
import os
import re
import tempfile
from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from ablations.records.digest import digest
from ablations.records.numerals import Numeral, typed_text
from ablations.records.plan import PlannedMetric, Setup
from ablations.records.validation import suggestion
from ablations.redaction import Secrets, hidden
from ablations.store.contents import Contents
from ablations.store.files import remove_folder
from ablations.store.folders import Trained, TrainingFolder
from ablations.tasks.abilities import Finding, FinishedVariant
from ablations.tasks.benchmarks import (
    BENCHMARKS,
    benchmarks_in,
    resolve_benchmarks,
    without_benchmarks,
)
from ablations.tasks.command.arguments import (
    STYLES,
    is_surely_a_number,
    joined_command,
    split_command,
    template,
)
from ablations.tasks.command.checks import require_program, warnings_about
from ablations.tasks.command.environment import RESEEDING
from ablations.tasks.command.execution import Execution, add_written_curves, command_line, failure
from ablations.tasks.command.mentions import Ambiguous
from ablations.tasks.command.metrics_file import LISTS
from ablations.tasks.command.numbers import checked_patterns
from ablations.tasks.command.options import Option, Options
from ablations.tasks.command.scores import Incomplete, ProgramReport, Skipped
from ablations.tasks.command.written_files import checked_glob, kept_files
from ablations.tasks.contract import Config, Evaluation, Goals, Task, Work
from ablations.tasks.project import revisions, sources
from ablations.tasks.project.imports import SCRIPTS, is_python
from ablations.tasks.project.inheritance import require_own_directory
from ablations.tasks.project.isolation import keeps_its_files, shared_folders, study_folder
from ablations.tasks.reported_metrics import names_on_test, planned_metrics
from lightning_modules.errors import InputError, SettingError
from lightning_modules.plugins import is_reference

_DEFAULTS: Config = {
    "command": None,
    "arguments": "flags",
    "reseed": False,
    "scores": None,
    "patterns": {},
    "sources": [],
    "shared": [],
    "lists": None,
    "timeout": None,
    "code.study": None,
    "code.revision": None,
    "data.version": None,
}
_SEED_FIXES = {
    False: "Pass {seed} in the command, or read ABLATE_SEED. If a Python program fixes its seed in "
    "its source, add 'reseed: true' to the study.",
    True: "'reseed' reaches only the global generators of random, NumPy and torch, in a Python "
    "that heeds PYTHONPATH. Pass {seed} in the command, or read ABLATE_SEED.",
}
_UNITS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def _seconds(timeout: Any) -> float:
    found = re.fullmatch(r"([\d.]+(?:e[-+]?\d+)?) ?(|s|m|min|h|d)", str(timeout).strip().lower())
    try:
        seconds = float(found[1]) * _UNITS[found[2]] if found else 0
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        cause = f"timeout is {timeout!r}, but it must be seconds, or a time such as 90m or 2h."
        raise SettingError(cause, "timeout")
    return seconds


def _argument(key: str, value: Any, folder: Path) -> Any:
    if (text := typed_text(value)) and not is_surely_a_number(text):
        return Numeral(text)
    if isinstance(value, list) and any(map(typed_text, value)):
        return [_argument(key, x, folder) for x in value]
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise SettingError(
            f"{key} must be a finite number, text or a list. Quote it.", key
        ) from None
    # A study makes such a path absolute, which would tie a revision's variant to the work tree.
    if is_reference(value) and ".py:" in value and value.startswith("/"):
        path = Path(value).resolve()
        return f"./{path.relative_to(folder)}" if path.is_relative_to(folder) else value
    return value


def _holds_a_zero_byte(value: Any) -> bool:
    inner = value if isinstance(value, list) else [value]
    return any(isinstance(x, str) and "\0" in x for x in inner)


class CommandTask(Task):
    revision = 4
    file_keys = tuple(key for key in _DEFAULTS if "." not in key)
    scores_benchmarks = True

    def __init__(self, name: str, goals: Goals) -> None:
        super().__init__(name, goals)
        # Looked at once, so that all variants and trials of a study mean the same code.
        self._hash, self._commit = cache(sources.content_hash), cache(revisions.find_commit)
        self._options = cache(lambda files: Options(map(sources.text_of, files)))
        self._identities: dict[str, tuple[Config, list[str]]] = {}
        self._spellings: dict[str, list[str]] = {}
        self._executed: set[Path] = set()

    def implied(self, study_file: Path) -> Config:
        return {"code.study": str(study_file.parent.resolve() / study_file.name)}

    def resolve(self, settings: Config) -> Config:
        benchmarks, settings = resolve_benchmarks(settings, False), without_benchmarks(settings)
        config = _DEFAULTS | {key: x for key, x in settings.items() if x is not None} | benchmarks
        for key, value in settings.items():
            if _holds_a_zero_byte(value) or "\0" in key:
                raise SettingError(f"{key} holds a zero byte, which no argument can.", key)
            if re.fullmatch(r"args\.[^\s=]+", key):
                config[key] = _argument(key, value, Path(config["code.study"]).parent)
            elif key.startswith("patterns."):
                config["patterns"] = {**config["patterns"], key[9:]: config.pop(key, None)}
            elif key not in _DEFAULTS:
                hint = suggestion(key, _DEFAULTS) or " The program's arguments are args.NAME."
                raise SettingError(f"unknown key '{key}'.{hint}", key)
        if config["arguments"] not in STYLES:
            raise SettingError(f"arguments must be one of {', '.join(STYLES)}.", "arguments")
        if config["lists"] not in (None, *LISTS):
            raise SettingError(f"lists must be {' or '.join(LISTS)}.", "lists")
        if not isinstance(config["reseed"], bool):
            raise SettingError("reseed must be true or false.", "reseed")
        if type(config[revisions.KEY]) not in (str, int, type(None)):
            raise SettingError(f"{revisions.KEY} must be text. Quote it.", revisions.KEY)
        if not isinstance(config["patterns"], dict):
            raise SettingError("patterns must map a metric to its expression.", "patterns")
        globs, timeout = config["sources"], config["timeout"]
        config |= {
            "command": split_command(config["command"]),
            "patterns": checked_patterns(config["patterns"], self.goals, benchmarks_in(config)),
            "scores": checked_glob(config["scores"]),
            "sources": list(map(str, globs if isinstance(globs, list) else [globs])),
            "shared": shared_folders(config["shared"], Path(config["code.study"]).parent),
            "timeout": None if timeout is None else _seconds(timeout),
            **{x: str(config[x]) for x in (revisions.KEY, "data.version") if config[x] is not None},
        }
        template(config)
        return config

    def set_up(self, config: Config, cache: Path) -> Setup:
        if (question := json.dumps([config, template(config)])) not in self._identities:
            self._identities[question] = self._identity(config, cache)
        (identity, typed), commit = self._identities[question], self._commit_of(config)
        self._require_one_spelling(identity, typed)
        reading = {"patterns": config["patterns"], "metrics": sorted(self.goals)}
        benchmarks, words = sorted(benchmarks_in(config)), config["command"]
        optional = {"lists": config["lists"], "scores": config["scores"], BENCHMARKS: benchmarks}
        script = next((x for x in words if x.lower().endswith((".py", *SCRIPTS))), words[0])
        script = words[words.index("-m") + 1] if "-m" in words[1:2] and words[2:] else script
        version = hidden("", config["data.version"])
        return Setup(
            task=self.name,
            config=config | ({"code.commit": commit.name} if commit else {}),
            training_identity=identity,
            evaluation_identity=reading | {key: x for key, x in optional.items() if x},
            details={"words": typed},
            data_label=" ".join(filter(None, [Path(script).name[:60], version])),
            goals=self.goals,
            splits=["valid", "test", *benchmarks],
        )

    def _commit_of(self, config: Config) -> revisions.Commit | None:
        revision, here = config[revisions.KEY], Path(config["code.study"]).parent
        return None if revision is None else self._commit(here, revision)

    def _identity(self, config: Config, cache: Path) -> tuple[Config, list[str]]:
        """What the id covers; and the command as the program gets it."""
        study_file, words = Path(config["code.study"]), template(config)
        identity, is_hydra = {"data": config["data.version"]}, config["arguments"] == "hydra"
        identity |= {"reseed": True} if config["reseed"] else {}
        if commit := self._commit_of(config):
            # Any of its files may be what the commit changes, so all of them count.
            identity |= {"tree": commit.tree, "in": commit.subfolder}
            exported = revisions.export(commit, cache)
            files = self._beside_the_commit(config, exported, commit)
            code = sources.source_files(words, [], exported / commit.subfolder / "_", is_hydra)
        else:
            files = code = sources.source_files(words, config["sources"], study_file, is_hydra)
        written = Contents(cache.parent, here := study_file.parent).written()
        files = {x for x in files if not written.keys() & {str(x), os.path.relpath(x, here)}}

        def option_of(flag: str) -> Option:
            options: Options = self._options(tuple(sorted(filter(is_python, {*code, *files}))))
            return options.named(flag)

        def name_of(path: Path) -> str:
            """As the command has it, so that the project can move."""
            is_absolute = any(str(path) in word for word in words)
            return str(path) if is_absolute else os.path.relpath(path, study_file.parent)

        hashes = {name_of(path): self._hash(path) for path in files}
        identity["files"] = {name: x for name, x in sorted(hashes.items()) if x}
        identity["words"] = template(config, option_of, as_typed=False)
        return identity, template(config, option_of)

    def _require_one_spelling(self, identity: Config, typed: list[str]) -> None:
        """0.1 and 0.10 give one id, which is wrong if they are two versions of something."""
        earlier = self._spellings.setdefault(digest(identity), typed)
        for pair in zip(earlier, typed, strict=False):
            if pair[0] != pair[1] and pair[0].rstrip("0") == pair[1].rstrip("0"):
                raise SettingError(
                    f"{pair[0]} and {pair[1]} are one number, so the two variants would share "
                    "their runs. If the program reads them as text, put them in quotes."
                )

    def _beside_the_commit(
        self, config: Config, exported: Path, commit: revisions.Commit
    ) -> set[Path]:
        """The files outside the commit that its variant reads."""
        study_file, words = Path(config["code.study"]), template(config)
        here, place = study_file.parent, exported / commit.subfolder
        absent = f"is not in the revision '{config[revisions.KEY]}'"
        if not place.is_dir():
            raise SettingError(f"the study's folder, {commit.subfolder}, {absent}.", revisions.KEY)
        for name in sources.names_in(words, here):
            if os.path.isfile(here / name) and not os.path.exists(place / name):  # noqa: PTH110, PTH113
                hint = f"Commit it, or name it as {{here}}/{name} in the command."
                raise SettingError(f"{name} {absent}. {hint}", revisions.KEY)
        named = (x for x in sources.named_files(words, place, here) if not x.is_relative_to(place))
        globbed = sources.matching(config["sources"], here)
        untracked = (x for x in globbed if not (place / os.path.relpath(x, here)).exists())
        return {*named, *untracked} - {study_file}

    def prepare(self, setup: Setup, cache: Path) -> list[str]:
        require_program(setup, cache)
        return [
            f"Warning: {x.problem}.".replace("?.", "?") for x in warnings_about(setup) if x.problem
        ]

    def require_fit(self, setup: Setup, parent: Setup) -> None:
        require_own_directory(setup, parent)

    def can_continue(self, folder: TrainingFolder) -> bool:
        return keeps_its_files(folder)

    def check(self, config: Config, base: Config | None) -> list[Finding]:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                require_program(setup := self.set_up(config, Path(scratch)), Path(scratch))
            except InputError as error:
                return [Finding("program", str(error).rstrip("."))]
        return [Finding("program"), *warnings_about(setup)]

    def command_line(self, setup: Setup, seed: int, folder: TrainingFolder) -> str:
        words, late = command_line(setup, seed, folder.path / "program" / "out")
        reseeding = [f"ABLATE_SEED={late['seed']}", f"PYTHONPATH={RESEEDING}"]
        line = joined_command(["env", *reseeding, *words] if setup.config["reseed"] else words)
        return Secrets.of([setup]).hide(line)

    def score_sources(self, setup: Setup, folder: TrainingFolder) -> dict[tuple[str, str], str]:
        report, secrets, found = ProgramReport(folder.path, setup), Secrets.of([setup]), {}
        for name, metric in product(setup.splits, setup.goals):
            with contextlib.suppress(InputError):  # the score was computed from predictions
                if score := report.find(metric, name):
                    found[name, metric] = secrets.hide(score.source)
        return found

    def changed_data(self, setup: Setup, cache: Path) -> list[str]:
        then, here = setup.training_identity, study_folder(setup)
        changed = [x for x in sources.differing(then["files"], here) if (here / x).exists()]
        try:
            commit = self._commit_of(setup.config)
            if commit and commit.tree != then["tree"]:
                changed.append(f"the revision {setup.config[revisions.KEY]}")
            elif not commit:
                now = self._identity(setup.config, cache)[0]
                changed += sorted(now["files"].keys() - then["files"])
        except InputError:  # a branch or a file that is gone changes no result
            pass
        return changed

    def input_folder(self, setup: Setup) -> Path:
        return study_folder(setup)

    def metrics(self, setup: Setup) -> list[PlannedMetric]:
        return planned_metrics(self.goals)

    def describe(self, setup: Setup) -> str:
        commit = setup.config.get("code.commit")
        return f"the model of {setup.data_label}" + (f" at commit {commit[:10]}" if commit else "")

    def seed_advice(self, setup: Setup) -> str:
        return _SEED_FIXES[setup.config["reseed"]]

    def review(self, variants: Sequence[FinishedVariant], split: str) -> list[str]:
        records = (x for row in variants for run in row.runs if (x := run.record()))
        if any(split not in record.splits for record in records):
            example = names_on_test(next(iter(self.goals)))[0]
            return [f"Some runs reported nothing on the test split, such as {example}."]
        return []

    def train(self, work: Work, folder: TrainingFolder) -> Trained:
        self._executed.add(folder.path)
        return Execution(work, folder).run()

    def evaluate(self, work: Work, folder: TrainingFolder) -> dict[str, Evaluation]:
        """From what the program left, so that a corrected pattern or metric costs no training."""
        unscored = folder.path / work.run.id / "unscored"
        lacks_files = not kept_files(folder.path, work.setup.config["scores"]).is_complete
        if lacks_files:  # from the start, or it might train on from its own last checkpoint
            remove_folder(folder.path / "program")
        # Reading it again is no use.
        if lacks_files or (unscored.exists() and folder.path not in self._executed):
            folder.forget()
            trained = self.train(work, folder)
            folder.finish(trained.model_copy(update={"revision": self.revision}))
            if trained.status != "finished":
                return {}
        unscored.unlink(missing_ok=True)
        try:
            report = ProgramReport(folder.path, work.setup)
            found = report.evaluations(work.warn)
        except Ambiguous:
            raise
        except InputError as error:
            if isinstance(error, Skipped):
                remove_folder(folder.path / "program")
            folder.forget() if isinstance(error, Incomplete) else unscored.touch()
            raise failure(f"the program gave no score: {error}", folder) from None
        add_written_curves(report, work.setup, folder)  # the study may name other metrics by now
        return found
