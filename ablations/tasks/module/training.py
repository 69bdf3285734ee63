"""The side of a user's module that trains, and is scored by the Trainer that fitted it."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from pytorch_lightning import LightningDataModule, LightningModule, Trainer, seed_everything
from torch import Tensor
from torch.nn.parameter import is_lazy

from ablations.records.plan import Setup
from ablations.tasks.abilities import Size
from ablations.tasks.lightning.devices import best_device
from ablations.tasks.lightning.packages import (
    derives_from,
    for_package,
    lightning,
    overrides,
    package_of,
)
from ablations.tasks.lightning.plain_state import restore_plain_state
from ablations.tasks.lightning.trainers import quiet_trainer
from ablations.tasks.module.class_paths import instantiate
from ablations.tasks.module.logged_scores import Logged, find, never_logged, stored_files
from ablations.tasks.module.signatures import names_a_file, nested, signature_of
from ablations.tasks.module.source_text import source_text
from ablations.tasks.module.validation_log import Snapshot, ValidationLog, snapshot
from lightning_modules.plugins import as_if_started_alone, load_class, load_plugins

_SWITCHED_ON_BY = {
    "enable_checkpointing": ("Checkpoint", "checkpoint_callback"),
    "enable_progress_bar": ("ProgressBar", "progress_bar_callback"),
    "enable_model_summary": ("ModelSummary", None),
}
"""Off, unless there is a callback of that class or the module's source has that word."""


def _construct(setup: Setup, part: str) -> Any:
    if part not in setup.config:
        return None
    kind = load_class(setup.config[part])
    loaded = {key: load_class(x) if names_a_file(x) else x for key, x in setup.config.items()}
    with as_if_started_alone(setup.config[part]):
        return kind(**signature_of(kind).fit(part, nested(loaded, part)))


@contextlib.contextmanager
def torch_left_as_found(setup: Setup) -> Iterator[None]:
    """A worker goes on to other rows. What the module's file sets on import stays."""
    load_plugins(setup.plugins)
    with contextlib.ExitStack() as undo:
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        undo.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        with contextlib.suppress(RuntimeError):  # the file has used the newer settings for this
            undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        if not torch.are_deterministic_algorithms_enabled():
            undo.callback(torch._C._set_deterministic_algorithms, False)
        yield


class ModuleTraining:
    def __init__(self, setup: Setup, seed: int, device: str | None = None) -> None:
        load_plugins(setup.plugins)
        self._setup, self._seed, self.device = setup, seed, device or best_device()
        # Seeded apart, so that a change to one leaves the other alone.
        self._reseed()
        self.datamodule: LightningDataModule | None = _construct(setup, "datamodule")
        self._reseed()
        self.module: LightningModule = _construct(setup, "module")
        self.package = package_of(type(self.module))
        is_best = setup.config.get("train.keep") == "best"
        self._best_by = next(iter(setup.goals.items())) if is_best else None
        self.validations = for_package(ValidationLog, self.package)(setup.goals, self._best_by)
        self.trainer_options = self._trainer_options()
        self.measure: Callable[[], dict[str, float]] | None = None
        self.files: Mapping[str, bytes] = {}
        self._kept: Snapshot | None = None
        self._reseed()

    def _reseed(self) -> None:
        seed_everything(self._seed, workers=True, verbose=False)

    def _trainer_options(self) -> dict[str, Any]:
        config, text = self._setup.config, source_text(self._setup) or ""
        callbacks = instantiate(config.get("callbacks", []), self.package)
        own = {name: instantiate(x, self.package) for name, x in nested(config, "trainer").items()}
        signature = signature_of(lightning(self.package).Trainer)
        own = signature.fit("trainer", own)
        if "enable_autolog_hparams" in signature.own:  # it refuses two batch sizes, say
            own.setdefault("enable_autolog_hparams", False)
        if not isinstance(own.setdefault("plugins", []), list):
            own["plugins"] = [own["plugins"]]
        switches = {
            option: any(derives_from(type(x), kind) for x in callbacks)
            or bool(word and word in text)
            for option, (kind, word) in _SWITCHED_ON_BY.items()
        }
        return {
            "max_steps": config["train.steps"] or -1,
            "max_epochs": config["train.epochs"] or -1,
            "precision": "bf16-mixed" if config["train.precision"] == "bf16" else "32-true",
            "logger": True,
            "callbacks": [self.validations, *callbacks],
            **switches,
            **own,
        }

    def trainer(self, folder: str, *callbacks: Any) -> Trainer:
        """For anything but the training itself."""
        options = self.trainer_options | {"default_root_dir": folder}
        options["callbacks"] = [*options["callbacks"], *callbacks]
        return quiet_trainer(self.device, package=self.package, **options)

    def final_weights(self) -> dict[str, Tensor]:
        assert self._kept is not None
        weights: dict[str, Tensor] = self._kept["weights"]
        return weights

    def costs(self, training_seconds: float) -> dict[str, float]:
        return {}

    def size(self) -> Size:
        return Size(sum(x.numel() for x in self.module.parameters() if not is_lazy(x)))

    def conclude(self, trainer: Trainer) -> None:
        """Scores the fitted module while it and its Trainer are as the fit left them."""
        validations = self.validations
        in_fit = {name: float(x) for name, x in trainer.callback_metrics.items()}
        batches, per_epoch = trainer.fit_loop.total_batch_idx + 1, trainer.num_training_batches
        amount = {
            "batches": batches,
            "epochs": batches / per_epoch if 0 < per_epoch < math.inf else None,
        }
        if self._best_by and validations.latest and not validations.best:
            name, latest = self._best_by[0], validations.latest
            if find(name, latest, "valid")[0] is None:
                raise never_logged(name, list(latest["values"]))
        if validations.best:
            self._kept, valid = validations.best, validations.best["logged"]
        else:
            # In its last epoch, as its last validation saw it.
            self._kept = snapshot(trainer) | {"epoch": max(0, trainer.current_epoch - 1)}
            current = validations.latest if validations.has_validated(trainer) else None
            valid = current or self.score(trainer, "valid", self._kept)
            valid["values"] = in_fit | valid["values"]
        scored = {"valid": valid}
        if "test" in self._setup.splits:
            scored["test"] = self.score(trainer, "test", self._kept)
        self.files = stored_files(
            scored, shuffled=validations.shuffled, unaligned=validations.unaligned, **amount
        )

    def score(self, trainer: Trainer, split: str, kept: Snapshot | None) -> Logged:
        self.validations.restoring, self.validations.latest = kept, None
        restore_plain_state(self.module, kept["plain"] if kept else {})
        if split == "test":
            self._evaluate(trainer.test, trainer.test_loop)
        elif overrides(type(self.module), "validation_step"):
            with self._set_up_once(trainer):
                self._evaluate(trainer.validate, trainer.validate_loop)
        return self.validations.latest or Logged(values={}, examples={})

    def _evaluate(self, stage: Callable[..., Any], loop: Any) -> None:
        self._reseed()
        loop.inference_mode = False  # as within a fit, where a step may turn gradients on
        stage(self.module, datamodule=self.datamodule, verbose=False)

    @contextlib.contextmanager
    def _set_up_once(self, trainer: Trainer) -> Iterator[None]:
        """After a fit, `setup` could split the data anew or reset the module."""
        with contextlib.ExitStack() as stack:
            for part in (self.module, self.datamodule) if trainer.state.fn == "fit" else ():
                if part is not None and not overrides(type(part), "teardown"):
                    vars(part)["setup"] = lambda stage: None
                    stack.callback(vars(part).pop, "setup")
            yield
