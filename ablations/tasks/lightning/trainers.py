"""A Trainer that prints, logs and saves nothing by itself, and what it is given to fit."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from statistics import mean, median
from typing import Any, Protocol

import torch
from pytorch_lightning import LightningDataModule, LightningModule, Trainer
from pytorch_lightning.callbacks import LambdaCallback

from ablations.tasks.abilities import Size
from ablations.tasks.contract import Evaluation
from ablations.tasks.lightning.packages import OURS, lightning

_PROBE_SECONDS = 2
_PROBE_GPU_STEPS = 30


class Fitted(Protocol):
    """One run inside a worker."""

    module: LightningModule
    datamodule: LightningDataModule | None
    device: str
    trainer_options: dict[str, Any]
    """The budget and the precision."""
    measure: Callable[[], dict[str, float]] | None
    """Validates between two steps. With it, a run resumes at any step; without, at an epoch."""
    files: Mapping[str, bytes]
    """What to keep beside the weights."""

    def final_weights(self) -> dict[str, torch.Tensor]: ...

    def costs(self, training_seconds: float) -> dict[str, float]:
        """Metrics of the training itself."""

    def size(self) -> Size: ...


class Training(Fitted, Protocol):
    """One that can be scored from its weights alone."""

    def evaluate(self, weights: Mapping[str, torch.Tensor]) -> dict[str, Evaluation]: ...


def quiet_trainer(
    device: str, plugins: Sequence[Any] = (), package: str = OURS, **options: Any
) -> Trainer:
    # Inside a Slurm job Lightning would otherwise take over ranks, signals and requeueing.
    plugins = [lightning(package, "plugins.environments").LightningEnvironment(), *plugins]
    for name in ("pytorch_lightning", "lightning_fabric", "lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    defaults = {
        "accelerator": device,
        "devices": 1,
        "num_sanity_val_steps": 0,
        "logger": False,
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
    }
    trainer: Trainer = lightning(package).Trainer(plugins=plugins, **(defaults | options))
    return trainer


def time_steps(training: Training, **options: Any) -> tuple[float, Trainer]:
    """Seconds per step, from a few. The first pays for allocations, and is not counted."""
    ends: list[float] = []
    device = training.device

    def clock(trainer: Trainer, *_: Any) -> None:
        if device != "cpu":
            torch.cuda.synchronize()
        ends.append(time.perf_counter())
        # On a GPU a step with a new shape allocates and loads kernels, so the usual step counts.
        enough = device == "cpu" or len(ends) > _PROBE_GPU_STEPS
        trainer.should_stop = enough and ends[-1] - ends[0] > _PROBE_SECONDS

    callbacks = [LambdaCallback(on_train_batch_end=clock)]
    trainer = quiet_trainer(device, callbacks=callbacks, **training.trainer_options, **options)
    trainer.fit(training.module, datamodule=training.datamodule)
    typical = mean if device == "cpu" else median
    return typical([b - a for a, b in pairwise(ends)] or [0.0]), trainer
