"""Jobs as Ray tasks. Ray moves a lost node's tasks, and their runs resume from the store."""

import contextlib
import math
import os
import platform
import signal
import sys
import tempfile
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ablations.execution.engines import Resources
from ablations.execution.engines.local import usable_cores
from ablations.execution.jobs import Job, Outcome
from ablations.execution.pool import Pool
from ablations.execution.process import SECONDS_TO_CHECKPOINT, WorkerProcess, environment_with
from ablations.store.store import Store
from lightning_modules.errors import InputError

_LOST_NODES_PER_JOB = 10
_WHICH_GPUS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Without it, Ray swaps a loopback address for the outward one, and it runs any client's code."""

_idle: dict[str, Pool] = {}
"""On a node: the worker that this Ray process keeps between tasks."""


def run_on_node(jobs: list[Job], environment: dict[str, str], held_lock: str) -> list[Outcome]:
    if problem := look_at_store(held_lock):  # it may have joined after the start
        cause = f"the Ray node {platform.node()} {problem} {jobs[0].store}"
        return [Outcome(status="failed", cause=cause)] * len(jobs)
    threads = jobs[0].threads
    key = repr(
        (threads, jobs[0].sharing, environment, [os.environ.get(name) for name in _WHICH_GPUS])
    )
    pool = _idle.pop(key, None) or jobs[0].sharing.pool(
        1, lambda _: WorkerProcess(threads, environment)
    )
    try:
        outcomes = pool.finish(jobs)
    except BaseException:  # cancelled
        pool.close()
        raise
    _idle[key] = pool
    return outcomes


def look_at_store(held_lock: str) -> str | None:
    """On a node: what is wrong with its view of a lock that the coordinator holds."""
    if not Path(held_lock).exists():
        return "cannot see the store"
    try:
        with FileLock(held_lock, blocking=False, fallback_to_soft=False):
            return "does not share file locks with this machine in the store"
    except Timeout:
        return None
    except OSError as error:
        return f"cannot lock files ({error.strerror}) in the store"


@contextlib.contextmanager
def private_ray_environment() -> Iterator[dict[str, str]]:
    """For a head node that we start: it listens on loopback and contacts nothing."""
    with tempfile.TemporaryDirectory() as home:
        # Without this file the head asks the clouds' metadata addresses, whatever else is off.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("{}\n")
        yield {"HOME": home, "RAY_USAGE_STATS_ENABLED": "0", **_LOOPBACK_ONLY}


class RayEngine:
    def __init__(self, resources: Resources, store: Store, say: Callable[[str], None]) -> None:
        self._stack = contextlib.ExitStack()
        self._resources = resources
        self._waiting: deque[list[Job]] = deque()
        self._running: dict[Any, list[Job]] = {}
        self._most = resources.workers or math.inf
        self._environment: dict[str, str] = {}
        # Ray prints news of a lost node to standard output, which is for the table.
        self._stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        try:
            self._ray = self._connect(resources.address)
            self._check_nodes(store)
            self._request(resources, say)
        except BaseException:
            self._stack.close()
            raise

    def _connect(self, address: str | None) -> Any:
        options: dict[str, Any] = {"log_to_driver": False, "logging_level": "ERROR"}
        environment = {"RAY_USAGE_STATS_ENABLED": "0"}
        if address in (None, "local"):
            self._environment["HOME"] = str(Path.home())
            environment = self._stack.enter_context(private_ray_environment())
            # With no TPUs declared, it would ask Google's metadata server about any that it finds.
            options |= {
                "include_dashboard": False,
                "num_cpus": usable_cores(),
                "resources": {"TPU": 0},
            }
        elif address.startswith(("127.", "localhost")):
            environment |= _LOOPBACK_ONLY
        with environment_with(environment), keeping_signal_handlers():
            import ray  # it reads its environment on import

            try:
                ray.init(address=address or "local", **options)
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise InputError(f"Cannot join Ray at {address}: {error}") from None
        self._stack.callback(ray.shutdown)
        return ray

    def _check_nodes(self, store: Store) -> None:
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        look = self._ray.remote(num_cpus=0)(look_at_store)
        lock = store.lock(f"probe-{uuid.uuid4().hex}")
        self._stack.callback(Path(lock.lock_file).unlink, missing_ok=True)
        self._held_lock = self._stack.enter_context(lock).lock_file
        answers = [
            (
                node,
                look.options(
                    scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)
                ).remote(lock.lock_file),
            )
            for node in self._nodes()
        ]
        for node, answer in answers:
            try:
                problem = self._ray.get(answer, timeout=120)
            except self._ray.exceptions.RayError as error:
                last_line = str(error).strip().splitlines()[-1]
                problem = f"cannot run ablate ({last_line}) to look at the store"
            if problem:
                raise InputError(
                    f"The Ray node {node['NodeManagerHostname']} {problem} {store.root}. Every "
                    "node needs ablate, and the store at that path on a shared file system."
                )

    def _nodes(self) -> list[dict[str, Any]]:
        """Those that can train; a head may have no CPUs to give."""
        return [
            node for node in self._ray.nodes() if node["Alive"] and node["Resources"].get("CPU")
        ]

    def _request(self, resources: Resources, say: Callable[[str], None]) -> None:
        offers = [node["Resources"] for node in self._nodes()]
        cpus, gpus = resources.threads * resources.devices, resources.gpus
        may_grow = resources.address not in (None, "local")
        if gpus is None:
            is_wanted = resources.sharing.capture or any(offer.get("GPU") for offer in offers)
            gpus = resources.devices if is_wanted else 0
            if may_grow and not gpus:
                say("Ray has no GPU now, so runs train on CPUs. --gpus 1 would wait for some.")
        self._asks_for_gpus = bool(gpus)
        if not gpus:
            self._environment |= dict.fromkeys(_WHICH_GPUS, "")
        room = sum(
            min(offer["CPU"] // cpus, offer.get("GPU", 0) // gpus if gpus else math.inf)
            for offer in offers
        )
        if not room:
            lack = f"No Ray node has the {cpus} CPUs and {gpus:g} GPUs that a run asks for"
            if not may_grow:
                raise InputError(f"{lack}.")
            say(f"{lack}. Waiting for the cluster to add one; Ctrl-C gives up.")
        self.slots = int(max(1, min(room, self._most)))
        asked = {"num_cpus": cpus, "num_gpus": gpus, "max_retries": _LOST_NODES_PER_JOB}
        self._task = self._ray.remote(**asked)(run_on_node)

    def submit(self, jobs: Sequence[Job]) -> None:
        marked = [job.model_copy(update={"needs_gpu": self._asks_for_gpus}) for job in jobs]
        self._waiting.extend(self._resources.sharing.groups(marked, self.slots))
        while self._waiting and len(self._running) < self._most:
            group = self._waiting.popleft()
            self._running[self._task.remote(group, self._environment, self._held_lock)] = group

    def collect(self, timeout: float) -> list[tuple[Job, Outcome]]:
        if not self._running:
            time.sleep(timeout)
            return []
        ended: list[tuple[Job, Outcome]] = []
        for task in self._ray.wait(list(self._running), timeout=timeout)[0]:
            group = self._running.pop(task)
            try:
                outcomes = self._ray.get(task)
            except self._ray.exceptions.RayError as error:
                cause = f"Ray gave up: {type(error).__name__}"
                outcomes = [Outcome(status="failed", cause=cause)] * len(group)
            ended += zip(group, outcomes, strict=True)
        self.submit([])
        return ended

    def close(self) -> None:
        with self._stack:
            tasks = list(self._running)
            for task in tasks:
                self._ray.cancel(task)
            if tasks:
                self._ray.wait(tasks, num_returns=len(tasks), timeout=SECONDS_TO_CHECKPOINT)


@contextlib.contextmanager
def keeping_signal_handlers() -> Iterator[None]:
    """Ray puts in its own for SIGTERM, which would change our exit code."""
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
