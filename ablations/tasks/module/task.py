"""A user's own LightningModule as a task. Rows change its constructor's arguments."""

import inspect
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, ValidationError

from ablations.records.plan import PlannedMetric, Setup
from ablations.records.validation import describe_error, suggestion
from ablations.tasks.contract import SECONDS, Config, Estimate, Finding, Size, Task, Work
from ablations.tasks.lightning.task import LightningTask
from lightning_modules.errors import InputError, SettingError, describe_exception
from lightning_modules.plugins import fingerprint, is_reference, load_class
from lightning_modules.settings import MOST_STEPS, Settings, Whole

if TYPE_CHECKING:
    from ablations.tasks.lightning.trainers import Training

PARTS = ("module", "datamodule")
LOOP_VERSION = 1
"""Part of every training id. Raise it when the same module would train to other results."""


class Budget(Settings):
    steps: Whole | None = Field(default=None, ge=1, le=MOST_STEPS)
    """Optimizer updates. Set this or `epochs`; with both, the first to run out."""
    epochs: Whole | None = Field(default=None, ge=1, le=MOST_STEPS)
    """Passes over the training data."""
    precision: Literal["float32", "bf16"] = "float32"
    """`float32`, or `bf16` (mixed)."""


def names_a_file(value: Any) -> bool:
    """An argument such as `./blocks.py:Wide` is passed as that class."""
    return is_reference(value) and value.rpartition(":")[0].endswith(".py")


def _parameters(kind: type) -> tuple[dict[str, inspect.Parameter], bool]:
    """The constructor's named arguments, and whether it takes any others."""
    named = inspect.signature(kind).parameters
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    is_open = any(x.kind is inspect.Parameter.VAR_KEYWORD for x in named.values())
    return {name: x for name, x in named.items() if x.kind not in variadic}, is_open


def _typed(key: str, value: Any, parameter: inspect.Parameter | None) -> Any:
    """So that 0 and 0.0 are one run, where the constructor means a float."""
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise SettingError(f"{key} must be a number, text, a list or a mapping.", key) from None
    wants_float = parameter and (
        type(parameter.default) is float or parameter.annotation in (float, "float")
    )
    return float(value) if wants_float and type(value) is int else value


class ModuleTask(LightningTask):
    file_keys = (*PARTS, "metrics")

    def __init__(self, name: str, goals: Mapping[str, Literal["min", "max"]]) -> None:
        super().__init__(name, goals)
        self._fingerprints: dict[str, str] = {}

    def outline(self) -> Task:
        return _Outline(self.name, self.goals)

    def _load(self, key: str, reference: Any) -> Any:
        if not is_reference(reference):
            raise SettingError(f"{key} must be package.module:Class or ./file.py:Class.", key)
        try:
            if reference not in self._fingerprints:
                self._fingerprints[reference] = fingerprint(reference)
            return load_class(reference, self._fingerprints[reference])
        except Exception as error:
            raise SettingError(f"{key}: {describe_exception(error)}.", key) from None

    def _arguments(self, part: str, settings: Config) -> Config:
        from pytorch_lightning import LightningDataModule, LightningModule

        kind = self._load(part, settings[part])
        wanted = LightningModule if part == "module" else LightningDataModule
        if not (isinstance(kind, type) and issubclass(kind, wanted)):
            cause = f"{part} must be a subclass of pytorch_lightning.{wanted.__name__}."
            raise SettingError(cause, part)
        parameters, is_open = _parameters(kind)
        given = {key: x for key, x in settings.items() if key.startswith(f"{part}.")}
        config = {part: settings[part]}
        for name, parameter in parameters.items():
            key = f"{part}.{name}"
            if any(other.startswith(f"{key}.") for other in given):
                continue
            if parameter.default is inspect.Parameter.empty and key not in given:
                raise SettingError(f"{kind.__name__} needs {key}; set it under 'base:'.", part)
            # Other defaults, such as a class, are covered by the hash of the source.
            if (
                parameter.default is None
                or type(parameter.default) in (bool, int, str)
                or (type(parameter.default) is float and abs(parameter.default) < float("inf"))
            ):
                config[key] = parameter.default
        for key, value in given.items():
            name = key.split(".")[1]
            if name not in parameters and not is_open:
                known = [f"{part}.{name}" for name in parameters]
                hint = suggestion(key, known) or f" It takes: {', '.join(parameters) or 'none'}."
                raise SettingError(f"{kind.__name__} takes no argument '{name}'.{hint}", key)
            if (outer := key.rpartition(".")[0]) in given:
                raise SettingError(f"{outer} is set both whole and by its key {key}.", key, outer)
            if names_a_file(value):
                self._load(key, value)
            config[key] = _typed(key, value, parameters.get(key.partition(".")[2]))
        return config

    def resolve(self, settings: Config) -> Config:
        parts = [part for part in PARTS if settings.get(part)]
        own = ["data.version", *(f"train.{name}" for name in Budget.model_fields)]
        for key in settings:
            if key not in own and key.partition(".")[0] not in parts:
                hint = suggestion(key, own) or " Arguments are module.NAME or datamodule.NAME."
                raise SettingError(f"unknown key '{key}'.{hint}", key)
        try:
            budget = Budget(
                **{key[6:]: x for key, x in settings.items() if key.startswith("train.")}
            )
        except ValidationError as errors:
            key = f"train.{errors.errors()[0]['loc'][0]}"
            raise SettingError(describe_error(key, errors.errors()[0]), key) from None
        config = {key: x for part in parts for key, x in self._arguments(part, settings).items()}
        if not (budget.steps or budget.epochs):
            raise SettingError("set train.steps or train.epochs under 'base:'.", "module")
        version = settings.get("data.version")
        return {
            **config,
            **{f"train.{name}": value for name, value in budget.model_dump().items()},
            "data.version": None if version is None else str(version),
        }

    def set_up(self, config: Config, cache: Path) -> Setup:
        from pytorch_lightning import LightningDataModule, LightningModule

        references = [x for key, x in config.items() if key in PARTS or names_a_file(x)]
        plugins = {reference: self._fingerprints[reference] for reference in references}
        module = load_class(config["module"])
        data = load_class(config["datamodule"]) if "datamodule" in config else module
        unwritten = (LightningModule.test_dataloader, LightningDataModule.test_dataloader)
        has_data = any(kind.test_dataloader not in unwritten for kind in (module, data))
        is_tested = has_data and module.test_step is not LightningModule.test_step
        identity = {
            key: plugins.get(x, x) if isinstance(x, str) else x for key, x in config.items()
        }
        return Setup(
            task="module",
            config=config,
            training_identity=identity | {"loop": LOOP_VERSION},
            evaluation_identity={"metrics": sorted(self.goals)},
            data_label=" ".join(filter(None, [data.__name__, config["data.version"]])),
            plugins=plugins,
            goals=self.goals,
            splits=["valid", "test"] if is_tested else ["valid"],
        )

    def metrics(self, setup: Setup) -> list[PlannedMetric]:
        own = [
            PlannedMetric(name=name, label=name, goal=goal, curve=name)
            for name, goal in self.goals.items()
        ]
        if SECONDS.name in self.goals:
            raise InputError(
                f"'{SECONDS.name}' is a metric of every run. Log yours by another name."
            )
        return [*own, SECONDS]

    def size(self, config: Config, setup: Setup | None, cache: Path) -> Size:
        from ablations.tasks.module.training import ModuleTraining

        return ModuleTraining(setup or self.set_up(config, cache), 0, "cpu").size()

    def check(self, config: Config, base: Config | None) -> list[Finding]:
        from ablations.tasks.module.training import check_setup

        return check_setup(self.set_up(config, Path()))

    def probe(self, run: Work) -> Estimate:
        from ablations.tasks.module.training import probe_setup

        return probe_setup(run.setup)

    def training(self, run: Work) -> "Training":
        from ablations.tasks.module.training import ModuleTraining

        return ModuleTraining(run.setup, run.run.seed)


class _Outline(ModuleTask):
    """The ids need the constructors' defaults, which only an import can tell."""

    def resolve(self, settings: Config) -> Config:
        return dict(settings)

    def set_up(self, config: Config, cache: Path) -> Setup:
        label = str(config.get("datamodule", config.get("module"))).rpartition(":")[2]
        unknown: Config = {"training_identity": {}, "evaluation_identity": {}}
        return Setup(
            task=self.name, config=config, data_label=label, splits=["valid", "test"], **unknown
        )
