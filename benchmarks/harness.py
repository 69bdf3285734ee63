"""Contenders in processes of their own, which take turns so that noise hits all alike."""

import contextlib
import multiprocessing
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from typing import Any

from ablations.planning.runs import set_up
from ablations.records.plan import Setup
from ablations.store.store import Store
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.study.variants import expand_rows

Tick = Callable[[], None]
Clock = Callable[[], float]


@dataclass(frozen=True)
class Bench:
    scratch: Path
    data: Path | None
    text: Path | None
    kept_store: Path | None

    @property
    def store(self) -> Store:
        return Store(self.scratch / "store")

    def setup(self, settings: Mapping[str, Any], scale: str = "quick") -> Setup:
        return self._base_of("core", Overrides(scale, self.data, settings=settings))

    def text_setup(self, scale: str) -> Setup:
        return self._base_of("glu", Overrides(scale, self.text))

    def mixture_setup(self, sources: Mapping[str, str]) -> Setup:
        return self._base_of("glu", Overrides("quick", settings={"data.sources": dict(sources)}))

    def _base_of(self, name: str, overrides: Overrides) -> Setup:
        study = load_study(name, overrides)
        setup = set_up(study, expand_rows(study)[0], self.store.cache)
        study.task.prepare(setup, self.store.cache)
        return setup


def _serve(
    pipe: Connection, contender: Callable[..., None], arguments: Any, steps: int, clock: Clock
) -> None:
    warnings.simplefilter("ignore")
    count, started = -1, 0.0

    def tick() -> None:
        nonlocal count, started
        count += 1
        if count % steps == 0:
            if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
                torch.cuda.synchronize()
            pipe.send((clock() - started) / steps)
            pipe.recv()
            started = clock()

    contender(tick, *arguments)


def race(
    contenders: Mapping[str, tuple[Callable[..., None], tuple[Any, ...]]],
    steps: int,
    rounds: int,
    clock: Clock = time.perf_counter,
) -> dict[str, list[float]]:
    """Seconds per step in each round. A contender calls `tick` after each step; one is untimed."""
    context = multiprocessing.get_context("spawn")
    pipes, seconds = {}, {name: [] for name in contenders}
    with contextlib.ExitStack() as stack:
        for name, (contender, arguments) in contenders.items():
            pipes[name], theirs = context.Pipe()
            process = context.Process(
                target=_serve, args=(theirs, contender, arguments, steps, clock)
            )
            process.start()
            theirs.close()
            stack.callback(process.kill)
        for pipe in pipes.values():
            pipe.recv()
        for _ in range(rounds):
            for name, pipe in pipes.items():
                pipe.send(None)
                seconds[name].append(pipe.recv())
    return seconds


def alone(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a new process, whose peak memory is its own."""
    with multiprocessing.get_context("spawn").Pool(1, warnings.simplefilter, ["ignore"]) as pool:
        return pool.apply(function, arguments)


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, and the range."""
    return f"{median(values):.{digits}f} ({min(values):.{digits}f}–{max(values):.{digits}f})"


def ratios(above: Sequence[float], below: Sequence[float]) -> str:
    return spread([a / b for a, b in zip(above, below, strict=True)])


def markdown_line(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def row(*cells: object) -> None:
    print(markdown_line(*cells), flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    print("|---" * len(cells) + "|")


def ablate(*arguments: object) -> tuple[float, str]:
    """The command's wall time and its output."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "ablations", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, done.stdout
