"""One run over several devices with Lightning's DDP.

The worker that claimed the run is rank 0 and alone writes. It starts the other ranks as workers
of its own, so they end when it does.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities import rank_zero_only

from ablations.execution.jobs import Job
from ablations.execution.process import WorkerProcess

_MEETING_PLACE = "ABLATE_RENDEZVOUS"


def is_follower() -> bool:
    return _MEETING_PLACE in os.environ


@contextmanager
def data_parallel(job: Job, device: str) -> Iterator[dict[str, Any]]:
    """Yields the Trainer's options."""
    if job.devices == 1:
        yield {}
        return
    with ExitStack() as stack:
        # A file and the loopback interface, so that nothing listens to the network.
        loopback = "lo0" if sys.platform == "darwin" else "lo"
        shared = {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
        if is_follower():
            rank, place = int(os.environ["LOCAL_RANK"]), os.environ[_MEETING_PLACE]
        else:
            rank, place = 0, str(Path(stack.enter_context(tempfile.TemporaryDirectory())) / "ranks")
            for other in range(1, job.devices):
                environment = {_MEETING_PLACE: place, "LOCAL_RANK": str(other)}
                follower = WorkerProcess(job.threads, shared | environment)
                stack.callback(follower.close, patience=0)
                follower.start(job)
        # With LOCAL_RANK set, Lightning starts no processes itself.
        stack.enter_context(mock.patch.dict(os.environ, shared | {"LOCAL_RANK": str(rank)}))
        rank_zero_only.rank = rank  # type: ignore[attr-defined]
        torch.distributed.init_process_group(
            "gloo" if device == "cpu" else "nccl",
            init_method=Path(place).as_uri(),
            rank=rank,
            world_size=job.devices,
            timeout=timedelta(minutes=10),
        )
        stack.callback(torch.distributed.destroy_process_group)
        yield {"devices": job.devices, "strategy": DDPStrategy()}
