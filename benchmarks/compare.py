"""The CPU time and peak memory of `ablate compare` on large tables.

python -m benchmarks.compare
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from random import Random

from benchmarks.harness import heading, row

METHODS, SEEDS = 20, 5


def runs(benchmarks: int) -> Iterator[str]:
    random = Random(0)
    yield "method,dataset,seed,score\n"
    for method, benchmark, seed in product(range(METHODS), range(benchmarks), range(SEEDS)):
        score = random.gauss(0.5 + benchmark % 30 / 100 + method / 1000, 0.01)
        yield f"method {method},data {benchmark},{seed},{score:.5f}\n"


def examples(count: int) -> Iterator[str]:
    random = Random(0)
    yield "model,item,correct\n"
    for model, item in product(("base", "mine"), range(count)):
        yield f"{model},q{item},{int(random.random() < 0.7)}\n"


def measure(lines: Iterator[str], flags: str) -> tuple[str, str]:
    """CPU seconds and megabytes of the whole command, start-up included."""
    with tempfile.TemporaryDirectory() as scratch:
        with (path := Path(scratch) / "table.csv").open("w") as file:
            file.writelines(lines)
        command = [sys.executable, "-m", "ablations", "compare", str(path), *flags.split()]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{flags} failed.")
    return f"{usage.ru_utime + usage.ru_stime:.1f}", f"{usage.ru_maxrss / 1000:.0f}"


if __name__ == "__main__":
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    heading("table", "CPU seconds", "peak MB")
    for count in (60, 600):
        cost = measure(runs(count), "--by method --across dataset --metric score")
        row(f"{METHODS} methods × {count} benchmarks × {SEEDS} seeds", *cost)
    for count in (100_000, 1_000_000):
        cost = measure(examples(count), "--by model --example item --metric correct")
        row(f"2 checkpoints × {count:,} examples", *cost)
