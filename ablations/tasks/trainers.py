"""A Trainer that prints, logs and saves nothing by itself."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import LambdaCallback

from ablations.tasks.interface import Training

_PROBE_SECONDS = 2


def quiet_trainer(device: str, plugins: Sequence[Any] = (), **options: Any) -> Trainer:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    defaults: dict[str, Any] = {"devices": 1, "num_sanity_val_steps": 0}
    return Trainer(
        accelerator="cpu" if device == "cpu" else "cuda",
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        # Inside a Slurm job Lightning would otherwise take over ranks, signals and requeueing.
        plugins=[LightningEnvironment(), *plugins],
        **(defaults | options),
    )


def time_steps(training: Training, device: str, **options: Any) -> tuple[float, Trainer]:
    """Seconds per step, from a few. The first pays for allocations, and is not counted."""
    ends: list[float] = []

    def clock(trainer: Trainer, *_: Any) -> None:
        if device != "cpu":
            torch.cuda.synchronize()
        ends.append(time.perf_counter())
        trainer.should_stop = ends[-1] - ends[0] > _PROBE_SECONDS

    callbacks = [LambdaCallback(on_train_batch_end=clock)]
    trainer = quiet_trainer(device, callbacks=callbacks, **training.trainer_options, **options)
    trainer.fit(training.module, datamodule=training.datamodule)
    return (ends[-1] - ends[0]) / max(1, len(ends) - 1), trainer
