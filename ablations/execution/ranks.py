"""The processes of a run on several devices.

The worker that claimed the run is rank 0 and alone writes. It starts the other ranks as workers
of its own, so they end when it does.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ablations.execution.jobs import Job
from ablations.execution.process import WorkerProcess, environment_with
from ablations.tasks.environment import RENDEZVOUS


def is_follower() -> bool:
    return RENDEZVOUS in os.environ


@contextmanager
def other_ranks(job: Job) -> Iterator[None]:
    with ExitStack() as stack:
        if job.devices > 1:
            # A file and the loopback interface, so that nothing listens to the network.
            place = Path(stack.enter_context(tempfile.TemporaryDirectory()), "ranks").as_uri()
            loopback = "lo0" if sys.platform == "darwin" else "lo"
            sockets = dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), loopback)
            stack.enter_context(environment_with(sockets | {RENDEZVOUS: place, "LOCAL_RANK": "0"}))
            for rank in range(1, job.devices):
                follower = WorkerProcess(job.threads, {"LOCAL_RANK": str(rank)})
                stack.callback(follower.close, patience=0)
                follower.start(job)
        yield
