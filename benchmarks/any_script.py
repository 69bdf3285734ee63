"""What each of 600 runs of a script that takes no time costs, with MLflow and Optuna."""

import json
import os
import subprocess
import sys
import time

from benchmarks.harness import Bench, ablate, heading, row

ROWS, SEEDS = 12, 50
SCRIPT = """
import argparse, random
parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int)
parser.add_argument("--shift", type=float)
args = parser.parse_args()
print("val_loss:", args.shift + random.Random(args.seed).random())
"""


def run(bench: Bench) -> None:
    (script := bench.scratch / "instant.py").write_text(SCRIPT)
    keys = {
        "command": [sys.executable, script.name, "--seed", "{seed}"],
        "metrics": {"val_loss": "min"},
        "base": {"args.shift": 0},
        "vary": {"args.shift": list(range(ROWS))},
        "seeds": SEEDS,
    }
    (study := bench.scratch / "instant.yaml").write_text(json.dumps(keys))
    started = time.perf_counter()
    for _ in range(SEEDS):
        subprocess.run([sys.executable, script, "--shift=0"], check=True, capture_output=True)
    bare = (time.perf_counter() - started) / SEEDS
    before = os.times()
    wall = ablate("run", study, "--store", bench.scratch / "store")[0]
    after = os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    heading(f"with {ROWS * SEEDS} runs", "seconds a run")
    row("the script alone", f"{bare:.3f}")
    row("`ablate run`, from its start to its table", f"{wall / (ROWS * SEEDS):.3f}")
    row("CPU time of all its processes", f"{cpu / (ROWS * SEEDS):.3f}")
