"""A user's own LightningModule as a task. Variants change its constructor's arguments."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ablations.records.plan import PlannedMetric, Setup
from ablations.records.validation import suggestion
from ablations.store.folders import Trained, TrainingFolder
from ablations.tasks.abilities import Estimate, Finding, FinishedVariant, Size
from ablations.tasks.benchmarks import (
    BENCHMARKS,
    benchmarks_in,
    resolve_benchmarks,
    without_benchmarks,
)
from ablations.tasks.contract import Config, Evaluation, Goals, Task, Work
from ablations.tasks.lightning.packages import derives_from, overrides, package_of
from ablations.tasks.lightning.task import TrainerTask
from ablations.tasks.module.class_paths import class_of, files_in, with_files_as
from ablations.tasks.module.logged_scores import SCORES, Logged, ModuleReport
from ablations.tasks.module.signatures import (
    EMPTY,
    names_a_file,
    nested,
    normalize_value,
    require_meant_as_text,
    require_plain,
    signature_of,
)
from ablations.tasks.module.source_text import own_modules, selects_by_a_metric
from ablations.tasks.module.table_warnings import warnings_of
from ablations.tasks.module.trainer_settings import TrainerBudget, resolve_trainer
from ablations.tasks.registry import Outline
from ablations.tasks.reported_metrics import planned_metrics
from ablations.tasks.reported_scores import evaluations
from lightning_modules.errors import SettingError, describe_exception
from lightning_modules.plugins import fingerprint, is_reference, load_class

PARTS = {"module": "LightningModule", "datamodule": "LightningDataModule"}
LOOP_VERSION = 1
"""Part of every training id. Raise it when the same module would train to other results."""
_COMPLETE_SINCE = 3
"""The revision from which a training has left every score in its file."""
_OWN_FOLDER = (
    "Keep that file under self.trainer.default_root_dir, which is the run's own folder, and give a "
    "ModelCheckpoint no dirpath"
)


class ModuleTask(TrainerTask):
    revision = 3
    resumes = scores_benchmarks = True
    file_keys = (*PARTS, "callbacks")

    def __init__(self, name: str, goals: Goals) -> None:
        super().__init__(name, goals)
        self._fingerprints: dict[str, str] = {}

    def outline(self) -> Task:
        return Outline(self.name, self.goals)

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
        kind = self._load(part, settings[part])
        if not derives_from(kind, PARTS[part]):
            cause = f"{part} must be a subclass of pytorch_lightning.{PARTS[part]}"
            raise SettingError(f"{cause} or lightning.{PARTS[part]}.", part)
        if package_of(kind) != (package := package_of(self._load("module", settings["module"]))):
            raise SettingError(f"{part} must come from {package}, like the module.", part)
        signature = signature_of(kind)
        given = {key: x for key, x in settings.items() if key.startswith(f"{part}.")}
        config = {part: settings[part]}
        for name, argument in signature.own.items():
            key, default = f"{part}.{name}", argument.default
            if any(other.startswith(f"{key}.") for other in given):
                continue
            if default is EMPTY and key not in given:
                raise SettingError(f"{kind.__name__} needs {key}; set it under 'base:'.", part)
            # Other defaults, such as a class, are covered by the hash of the source.
            is_finite = type(default) is float and abs(default) < float("inf")
            if default is None or type(default) in (bool, int, str) or is_finite:
                config[key] = default
        loaded = {}
        for key, value in given.items():
            signature.require(key.split(".")[1], key)
            require_plain(key, value)
            config[key] = normalize_value(key, value, signature)
            argument = signature.argument(key.split(".")[1])
            require_meant_as_text(key, config[key], argument, settings[part])
            loaded[key] = self._load(key, value) if names_a_file(value) else value
        signature.fit(part, nested(loaded, part))
        return config

    def resolve(self, settings: Config) -> Config:
        benchmarks, settings = resolve_benchmarks(settings, False), without_benchmarks(settings)
        parts = [part for part in PARTS if settings.get(part)]
        own = ["data.version", *(f"train.{name}" for name in TrainerBudget.model_fields)]
        for key in settings:
            is_open = key.partition(".")[0] in (*parts, "callbacks") or key.startswith("trainer.")
            if key not in own and not is_open:
                hint = " Arguments are module.NAME, datamodule.NAME or trainer.NAME."
                raise SettingError(f"unknown key '{key}'.{suggestion(key, own) or hint}", key)
        config = {key: x for part in parts for key, x in self._arguments(part, settings).items()}
        package = package_of(self._load("module", settings.get("module")))
        version = settings.get("data.version")
        return {
            **config,
            **resolve_trainer(settings, package, self._load),
            "data.version": None if version is None else str(version),
            **benchmarks,
        }

    def set_up(self, config: Config, cache: Path) -> Setup:
        references = [x for key, x in config.items() if key in PARTS or names_a_file(x)]
        objects = {x: y for x, y in config.items() if x.startswith(("callbacks", "trainer."))}
        references += files_in(list(objects.values()))
        plugins = {reference: self._fingerprints[reference] for reference in references}
        module = load_class(config["module"])
        data = load_class(config["datamodule"]) if "datamodule" in config else module
        has_data = any(overrides(kind, "test_dataloader") for kind in (module, data))
        identity = {
            key: with_files_as(plugins, x) if isinstance(x, str) or key in objects else x
            for key, x in without_benchmarks(config).items()
        }
        benchmarks, has_test = (
            sorted(benchmarks_in(config)),
            has_data and overrides(module, "test_step"),
        )
        if identity.pop("train.keep") == "best":
            identity["train.keep"] = ["best", *next(iter(self.goals.items()))]
        setup = Setup(
            task="module",
            config=config,
            training_identity=identity | {"loop": LOOP_VERSION},
            evaluation_identity={"metrics": sorted(self.goals)}
            | ({BENCHMARKS: benchmarks} if benchmarks else {}),
            data_label=" ".join(filter(None, [data.__name__, config["data.version"]])),
            plugins=plugins,
            goals=self.goals,
            splits=["valid", *(["test"] if has_test else []), *benchmarks],
        )
        is_chosen = _chooses_on_validation(setup, module)
        return setup.model_copy(update={"chosen_on_validation": is_chosen})

    def metrics(self, setup: Setup) -> list[PlannedMetric]:
        return planned_metrics(self.goals)

    def describe(self, setup: Setup) -> str:
        config = setup.config
        budget = [
            f"{n:,} {unit}" for unit in ("epochs", "steps") if (n := config.get(f"train.{unit}"))
        ]
        phrase = f"the LightningModule {config['module'].rpartition(':')[2]}"
        if "datamodule" in config:
            phrase += f" on {setup.data_label}"
        if budget:
            phrase += f" for at most {' or '.join(budget)}"
        if config.get("train.keep") == "best":
            phrase += ", keeping the weights of the best validation"
        return phrase

    def review(self, variants: Sequence[FinishedVariant], split: str) -> list[str]:
        return list(warnings_of(variants, split))

    def size(self, config: Config, setup: Setup | None, cache: Path, flops: bool = True) -> Size:
        from ablations.tasks.module.training import ModuleTraining

        return ModuleTraining(setup or self.set_up(config, cache), 0, "cpu").size()

    def check(self, config: Config, base: Config | None) -> list[Finding]:
        from ablations.tasks.module.probes import check_budget, check_setup

        setup = self.set_up(config, Path())
        findings = check_setup(setup)
        if base is not None:
            findings.append(check_budget(setup, self.set_up(self.resolve(base), Path())))
        return findings

    def probe(self, work: Work) -> Estimate:
        from ablations.tasks.module.probes import probe_setup

        return probe_setup(work.setup)

    def train(self, work: Work, folder: TrainingFolder) -> Trained:
        from ablations.tasks.lightning.training_loop import train
        from ablations.tasks.module.inputs import watching_data
        from ablations.tasks.module.training import ModuleTraining, torch_left_as_found
        from ablations.tasks.project.fixed_paths import watching_files

        with (
            watching_data(work.setup, folder) as inputs,
            torch_left_as_found(work.setup),
            watching_files(folder, _OWN_FOLDER) as files,
        ):
            training = ModuleTraining(work.setup, work.run.seed)
            files.is_fitting = True
            trained = train(work, training, folder, training.conclude, own_modules(work.setup))
        return trained.model_copy(update={"inputs": inputs})

    def evaluate(self, work: Work, folder: TrainingFolder) -> dict[str, Evaluation]:
        scores = self._scores(work, folder)
        return (
            evaluations(ModuleReport(scores), work.setup, folder.path, work.warn) if scores else {}
        )

    def _scores(self, work: Work, folder: TrainingFolder) -> Mapping[str, Logged]:
        trained = folder.trained()
        assert trained is not None
        if trained.revision < _COMPLETE_SINCE:
            from ablations.tasks.module.older_runs import completed_scores

            if scores := completed_scores(work, folder, trained):
                return scores
            work.warn(f"{folder.path} cannot be scored from its weights, so it is trained again.")
            folder.forget()
            trained = self.train(work, folder)
            folder.finish(trained.model_copy(update={"revision": self.revision}))
            folder.drop_checkpoints()
            if trained.status != "finished":
                return {}
        return dict(json.loads((folder.path / SCORES).read_bytes())["splits"])


def _chooses_on_validation(setup: Setup, module: type) -> bool:
    if setup.config["train.keep"] == "best":
        return True
    specs = setup.config.get("callbacks", [])
    callbacks = [class_of(spec, package_of(module)) for spec in specs]
    for spec, kind in zip(specs, callbacks, strict=True):
        monitor = spec["init_args"].get("monitor")
        # A checkpoint changes no score unless the module loads it, which its source then shows.
        is_acted_on = monitor and not derives_from(kind, "ModelCheckpoint")
        if is_acted_on and not str(monitor).startswith("train"):
            return True
    return selects_by_a_metric(setup, [module, *callbacks])
