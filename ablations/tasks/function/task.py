"""A Python function as a task. Variants change its keyword arguments."""

import inspect
import json
import os
import re
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ablations.records.digest import digest
from ablations.records.plan import PlannedMetric, Setup
from ablations.records.validation import suggestion
from ablations.redaction import hidden
from ablations.store.archive import PREDICTIONS
from ablations.store.files import write_bytes
from ablations.store.folders import Trained, TrainingFolder, checksums
from ablations.tasks.benchmarks import (
    BENCHMARKS,
    benchmarks_in,
    resolve_benchmarks,
    without_benchmarks,
)
from ablations.tasks.contract import Config, Evaluation, Goals, Task, Work
from ablations.tasks.function.process import in_a_fork
from ablations.tasks.function.results import RETURNED, FunctionReport
from ablations.tasks.project.inheritance import require_own_directory
from ablations.tasks.project.isolation import (
    Isolation,
    keeps_its_files,
    shared_folders,
    study_folder,
)
from ablations.tasks.registry import Outline
from ablations.tasks.reported_metrics import planned_metrics
from ablations.tasks.reported_scores import evaluations
from lightning_modules.errors import SettingError, describe_exception
from lightning_modules.plugins import is_reference

if TYPE_CHECKING:
    from ablations.tasks.function.parcel import Parcel

_DEFAULTS: Config = {
    "function": None,
    "shared": [],
    "lists": None,
    "code.study": None,
    "data.version": None,
}
_OURS = ("seed", "folder")


def _parcel(reference: Any, here: Path) -> "Parcel":
    from ablations.tasks.function.parcel import Parcel

    if not is_reference(reference):
        raise SettingError("function must be ./file.py:name or package.module:name.", "function")
    try:
        parcel = Parcel(reference, here)
        inspect.signature(parcel.function)
    except Exception as error:
        raise SettingError(f"function: {describe_exception(error)}.", "function") from None
    return parcel


def _arguments(function: Any, settings: Config) -> Config:
    """With the defaults that are plain values, so that `times` can multiply them."""
    parameters = inspect.signature(function).parameters.values()
    named = {x.name: x for x in parameters if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)}
    given = {key: x for key, x in settings.items() if key.startswith("args.")}
    for key, value in given.items():
        if (name := key.split(".")[1]) in _OURS:
            raise SettingError(f"ablate gives the function its {name}, so leave {key} out.", key)
        if name not in named and not any(x.kind == x.VAR_KEYWORD for x in parameters):
            hint = suggestion(name, named) or f" It has {', '.join(named) or 'none'}."
            raise SettingError(f"the function has no argument '{name}'.{hint}", key)
        if any(re.fullmatch(r"-?\d+", part) for part in key.split(".")[2:]):
            cause = f"the keys of the dict {name} would arrive as text. Pass a list of pairs."
            raise SettingError(cause, key)
        given[key] = json.loads(json.dumps(value))  # as a number, however it was typed
    defaults, set_here = {}, {key.split(".")[1] for key in given}
    for name, parameter in named.items():
        if name in set_here or name in _OURS:
            continue
        if parameter.default is parameter.empty:
            raise SettingError(f"the function needs args.{name}; set it in 'base'.", "function")
        if type(parameter.default) in (bool, int, float, str, type(None)):
            defaults[f"args.{name}"] = parameter.default
    return {key: x for key, x in defaults.items() if _is_finite(x)} | given


def _is_finite(value: Any) -> bool:
    try:
        return bool(json.dumps(value, allow_nan=False))
    except ValueError:
        return False


def _may_be_data(path: str) -> bool:
    """Of a path in the code. The home folder or /tmp is only where other paths start."""
    whole = os.path.normpath(os.path.expanduser(path))  # noqa: PTH111
    is_a_start = whole in (str(Path.home()), tempfile.gettempdir()) or whole.count("/") < 2
    return "\0" not in path and os.path.exists(whole) and not is_a_start  # noqa: PTH110


class FunctionTask(Task):
    file_keys = ("function", "shared", "lists")
    scores_benchmarks = True

    def __init__(self, name: str, goals: Goals) -> None:
        super().__init__(name, goals)
        # Looked at once, so that all variants and trials of a study mean the same code.
        self._parcel = cache(_parcel)
        self._sent: set[Path] = set()

    def outline(self) -> Task:
        return Outline(self.name, self.goals)

    def implied(self, study_file: Path) -> Config:
        return {"code.study": str(study_file.parent.resolve() / study_file.name)}

    def input_folder(self, setup: Setup) -> Path:
        return study_folder(setup)

    def _parcel_of(self, config: Config) -> "Parcel":
        return self._parcel(str(config["function"]), Path(config["code.study"]).parent)

    def resolve(self, settings: Config) -> Config:
        benchmarks, settings = resolve_benchmarks(settings, False), without_benchmarks(settings)
        for key, value in settings.items():
            if key not in _DEFAULTS and not key.startswith("args."):
                hint = suggestion(key, _DEFAULTS) or f" Did you mean 'args.{key}'?"
                raise SettingError(f"unknown key '{key}'.{hint}", key)
            if not _is_finite(value):
                raise SettingError(f"{key} must be a finite number, text or a list.", key)
        config = _DEFAULTS | {key: x for key, x in settings.items() if key in _DEFAULTS}
        config["shared"] = shared_folders(config["shared"], Path(config["code.study"]).parent)
        return config | _arguments(self._parcel_of(config).function, settings) | benchmarks

    def set_up(self, config: Config, cache: Path) -> Setup:
        parcel, benchmarks = self._parcel_of(config), sorted(benchmarks_in(config))
        arguments = {key[5:]: x for key, x in config.items() if key.startswith("args.")}
        file = parcel.plugins.get(config["function"])
        named = [f"--{name}={x}" for name, x in arguments.items() if isinstance(x, str | list)]
        spelled = filter(_may_be_data, sorted(parcel.dependencies.paths))
        name, version = config["function"].rpartition(":")[2], config["data.version"]
        optional = {"lists": config["lists"], BENCHMARKS: benchmarks}
        setup = Setup(
            task=self.name,
            config=config,
            training_identity={
                "code": digest([parcel.dependencies.hash, file]),
                "args": arguments,
                "data": version,
            },
            evaluation_identity={"metrics": sorted(self.goals), **optional},
            details={"words": ["function", *named, *(f"--{Path(x).name}={x}" for x in spelled)]},
            data_label=f"{name} {version}" if version else name,
            plugins=parcel.plugins,
            goals=self.goals,
            splits=["valid", "test", *benchmarks],
        )
        self._send(setup, cache)
        return setup

    def _send(self, setup: Setup, cache: Path) -> None:
        from ablations.tasks.function.parcel import place_of

        if (place := place_of(setup, cache)) not in self._sent:
            write_bytes(place, self._parcel_of(setup.config).content(), durable=False)
            self._sent.add(place)

    def require_fit(self, setup: Setup, parent: Setup) -> None:
        require_own_directory(setup, parent)

    def can_continue(self, folder: TrainingFolder) -> bool:
        return keeps_its_files(folder)

    def command_line(self, setup: Setup, seed: int, folder: TrainingFolder) -> str:
        arguments = {"seed": seed, **setup.training_identity["args"]}
        listed = ", ".join(f"{name}={x!r}" for name, x in hidden("", arguments).items())
        return f"{setup.config['function'].rpartition(':')[2]}({listed})"

    def score_sources(self, setup: Setup, folder: TrainingFolder) -> dict[tuple[str, str], str]:
        return {(name, x): "its result" for name in setup.splits for x in setup.goals}

    def metrics(self, setup: Setup) -> list[PlannedMetric]:
        return planned_metrics(self.goals)

    def describe(self, setup: Setup) -> str:
        return f"the model of the function {setup.data_label}"

    def train(self, work: Work, folder: TrainingFolder) -> Trained:
        from ablations.tasks.function.call import Call

        def predictions_in(place: Path) -> list[Path]:
            return [x for x in place.iterdir() if PREDICTIONS.fullmatch(x.name)]

        isolation = Isolation(work, folder)
        isolation.prepare()
        for stale in predictions_in(folder.path):
            stale.unlink()
        with isolation.working_directory() as place:
            trained = in_a_fork(partial(Call(work, folder).run, place, isolation.own_folder))
        returned = {path.stem for path in predictions_in(folder.path)}
        for path in predictions_in(isolation.own_folder):
            if path.stem not in returned and not isolation.is_inherited(path):
                write_bytes(folder.path / path.name, path.read_bytes())
        if advice := isolation.repeated_download(place):
            work.warn(advice)
        files = checksums([folder.path / RETURNED, *predictions_in(folder.path)])
        return trained.model_copy(
            update={"files": files, "inputs": trained.inputs | isolation.inputs}
        )

    def evaluate(self, work: Work, folder: TrainingFolder) -> dict[str, Evaluation]:
        report = FunctionReport(folder.path, work.setup)
        return evaluations(report, work.setup, folder.path, work.warn)
