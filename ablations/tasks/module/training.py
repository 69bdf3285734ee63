"""The side of a user's module that trains."""

import contextlib
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from pytorch_lightning import LightningDataModule, LightningModule, Trainer, seed_everything
from pytorch_lightning.callbacks import LambdaCallback
from torch import Tensor
from torch.nn.parameter import is_lazy

from ablations.records.plan import Setup
from ablations.tasks.contract import Estimate, Evaluation, Finding, Size
from ablations.tasks.lightning.trainers import best_device, gpu_memory, quiet_trainer, time_steps
from ablations.tasks.module.task import PARTS, names_a_file
from lightning_modules.errors import InputError, describe_exception
from lightning_modules.plugins import load_class, load_plugins


def _construct(setup: Setup, part: str) -> Any:
    arguments: dict[str, Any] = {}
    for key, value in setup.config.items():
        if key.startswith(f"{part}."):
            *outer, name = key.split(".")[1:]
            inner = arguments
            for level in outer:
                inner = inner.setdefault(level, {})
            inner[name] = load_class(value) if names_a_file(value) else value
    return load_class(setup.config[part])(**arguments) if part in setup.config else None


def _pick(logged: Mapping[str, float], wanted: list[str], split: str) -> dict[str, float]:
    """On the test split, `val_acc` may be logged as `test_acc`."""
    picked = {}
    for name in wanted:
        as_test = re.sub(r"(?<![a-z])val(id(ation)?)?(?![a-z])", "test", name)
        names = [name] if split == "valid" else [as_test, f"test_{name}", name]
        if (found := next((x for x in names if x in logged), None)) is not None:
            picked[name] = float(logged[found])
        elif split == "valid":
            there = f"it logs {', '.join(logged)}" if logged else "it logs nothing"
            raise InputError(f"the module never logs '{name}' in validation; {there}")
    return picked


class ModuleTraining:
    def __init__(self, setup: Setup, seed: int, device: str | None = None) -> None:
        load_plugins(setup.plugins)
        self._setup, self._seed, self.device = setup, seed, device or best_device()
        built = {}
        for part in reversed(PARTS):  # seeded apart, so that a change to one leaves the other alone
            seed_everything(seed, workers=True, verbose=False)
            built[part] = _construct(setup, part)
        seed_everything(seed, workers=True, verbose=False)
        self.module: LightningModule = built["module"]
        self.datamodule: LightningDataModule | None = built["datamodule"]
        self.measure: Callable[[], dict[str, float]] | None = None
        self.files: Mapping[str, bytes] = {}
        self.trainer_options: dict[str, Any] = {
            "max_steps": setup.config["train.steps"] or -1,
            "max_epochs": setup.config["train.epochs"] or -1,
            "precision": "bf16-mixed" if setup.config["train.precision"] == "bf16" else "32-true",
        }

    def final_weights(self) -> dict[str, Tensor]:
        return self.module.cpu().state_dict()

    def costs(self, training_seconds: float) -> dict[str, float]:
        return {}

    def size(self) -> Size:
        return Size(sum(x.numel() for x in self.module.parameters() if not is_lazy(x)))

    def evaluate(self, weights: Mapping[str, Tensor], **options: Any) -> dict[str, Evaluation]:
        def load(_: Trainer, module: LightningModule) -> None:
            module.load_state_dict(weights)  # only now, as it may build its layers in `setup`

        loading = LambdaCallback(on_validation_start=load, on_test_start=load)
        evaluations = {}
        for split in self._setup.splits:
            seed_everything(self._seed, workers=True, verbose=False)
            precision = self.trainer_options["precision"]
            trainer = quiet_trainer(
                self.device, callbacks=[loading], precision=precision, **options
            )
            stage = trainer.validate if split == "valid" else trainer.test
            loaders = stage(self.module, datamodule=self.datamodule, verbose=False)
            logged = {name: value for loader in loaders for name, value in loader.items()}
            evaluations[split] = Evaluation(_pick(logged, list(self._setup.goals), split))
        return evaluations


@contextlib.contextmanager
def _out_of_the_way() -> Iterator[str]:
    """Standard output is for results. Yields a folder for whatever the module's callbacks save."""
    with (
        contextlib.redirect_stdout(sys.stderr),
        warnings.catch_warnings(action="ignore"),
        tempfile.TemporaryDirectory() as scratch,
    ):
        yield scratch


def check_setup(setup: Setup) -> list[Finding]:
    """Trains on two batches and evaluates on one."""
    limits = {"limit_val_batches": 1, "limit_test_batches": 1}
    reached: set[str] = set()

    def note_gradients(_: Trainer, module: LightningModule, __: Any) -> None:
        reached.update(name for name, x in module.named_parameters() if x.grad is not None)

    findings, check = [], "trains"
    try:
        with _out_of_the_way() as scratch:
            training = ModuleTraining(setup, 0, "cpu")
            options: dict[str, Any] = training.trainer_options | limits | {"limit_train_batches": 2}
            trainer = quiet_trainer(
                "cpu",
                callbacks=[
                    LambdaCallback(on_before_optimizer_step=note_gradients),
                    LambdaCallback(on_train_epoch_end=lambda t, _: setattr(t, "should_stop", True)),
                ],
                default_root_dir=scratch,
                **options,
            )
            trainer.fit(training.module, datamodule=training.datamodule)
            findings.append(Finding(check))
            check = "metrics"
            evaluations = training.evaluate(training.final_weights(), **limits)
    except Exception as error:
        return [*findings, Finding(check, describe_exception(error))]
    untested = [name for x in evaluations.values() for name in setup.goals if name not in x.metrics]
    named = training.module.named_parameters()
    idle = [name for name, x in named if x.requires_grad and name not in reached]
    return [
        *findings,
        Finding(check, f"testing logs nothing like '{untested[0]}'" if untested else None, False),
        Finding("gradients", f"no gradient reaches {', '.join(idle[:3])}" if idle else None, False),
    ]


def probe_setup(setup: Setup) -> Estimate:
    training = ModuleTraining(setup, seed=0)
    per_step, trainer = time_steps(training, limit_val_batches=0)
    steps = trainer.estimated_stepping_batches
    epochs = max(1.0, steps / trainer.num_training_batches)
    started = time.perf_counter()
    training.evaluate(training.final_weights())
    per_split = (time.perf_counter() - started) / len(setup.splits)
    return Estimate(
        steps * per_step + epochs * per_split,
        per_split * len(setup.splits),
        training.size().parameters or 0,
        gpu_memory(),
    )
