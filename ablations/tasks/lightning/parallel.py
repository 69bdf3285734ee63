"""One run over several devices with Lightning's DDP. The worker has started the other ranks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities import rank_zero_only

from ablations.tasks.environment import RENDEZVOUS


@contextmanager
def data_parallel(devices: int, device: str) -> Iterator[dict[str, Any]]:
    """Yields the Trainer's options."""
    if devices == 1:
        yield {}
        return
    # With LOCAL_RANK set, Lightning starts no processes itself.
    rank = rank_zero_only.rank = int(os.environ["LOCAL_RANK"])  # type: ignore[attr-defined]
    torch.distributed.init_process_group(
        "gloo" if device == "cpu" else "nccl",
        init_method=os.environ[RENDEZVOUS],
        rank=rank,
        world_size=devices,
        timeout=timedelta(minutes=10),
    )
    try:
        yield {"devices": devices, "strategy": DDPStrategy()}
    finally:
        torch.distributed.destroy_process_group()
