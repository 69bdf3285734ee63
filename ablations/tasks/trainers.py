"""A Trainer that prints, logs and saves nothing by itself."""

import logging
from collections.abc import Sequence
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment


def quiet_trainer(device: str, plugins: Sequence[Any] = (), **options: Any) -> Trainer:
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    defaults = {"devices": 1, "num_sanity_val_steps": 0}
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
