"""Kills a study at random moments until it finishes, and compares it with an unbroken one.

python -m benchmarks.soak [--kills 50]
"""

import argparse
import contextlib
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from ablations.tasks.lightning.weights import load_tensors
from ablations.tracking.mlflow.client import connect, sqlite_uri

SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
TIMINGS = ("seconds", "tokens_per_second")
TRAINING_WINDOW = 6
"""Seconds, which hold two checkpoints."""


def write_study(folder: Path, seeds: int, steps: int) -> Path:
    base = {"model.layers": 1, "model.dropout": 0.1, "train.steps": steps, "train.average_last": 20}
    variants = {"additive": {"model.attention": "additive"}}
    path = folder / "soak.yaml"
    path.write_text(
        json.dumps({"scale": "demo", "base": base, "variants": variants, "seeds": seeds})
    )
    return path


def command(study: Path, store: Path) -> list[str]:
    flags = ["--store", str(store), "--format", "json", "--workers", "2"]
    return [sys.executable, "-m", "ablations", "run", str(study), *flags]


def logged(store: Path, word: str) -> int:
    return sum(log.read_text().count(word) for log in store.glob("runs/*/log.txt"))


def trainings_begun(store: Path) -> int:
    return logged(store, "Starting") + logged(store, "Resuming")


def interrupt(study: Path, store: Path, generator: random.Random, longest: float) -> bool:
    """False if the study finished first."""
    number, whole_group = generator.choice(SIGNALS), generator.random() < 0.5
    # On a slow machine, moments counted from the launch would all fall into the start-up.
    in_training = store.exists() and generator.random() < 0.5
    after = generator.uniform(0.1, TRAINING_WINDOW if in_training else longest)
    begun = trainings_begun(store)
    process = subprocess.Popen(
        command(study, store),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )
    while in_training and process.poll() is None and trainings_begun(store) == begun:
        time.sleep(0.1)
    with contextlib.suppress(subprocess.TimeoutExpired):
        errors = process.communicate(timeout=after)[1]
        assert process.returncode == 0, errors
        return False
    workers = psutil.Process(process.pid).children(recursive=True)
    (os.killpg if whole_group else os.kill)(process.pid, number)
    errors = process.communicate(timeout=120)[1]
    assert process.returncode in (0, -number, 128 + number), (process.returncode, errors)
    deadline = time.monotonic() + 10
    while any(_is_running(worker) for worker in workers):
        assert time.monotonic() < deadline, "a worker outlived its coordinator"
        time.sleep(0.05)
    return True


def _is_running(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def finish(study: Path, store: Path) -> dict:
    """The table without its timings, and each run's weights and logged curve."""
    import optuna

    done = subprocess.run(command(study, store), capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "Cannot log" not in done.stderr, done.stderr
    table = json.loads(done.stdout)
    runs = {run["id"]: run for row in table["rows"] for run in row["runs"]}
    for scored in (*table["rows"], *runs.values()):
        for key in TIMINGS:
            del scored["metrics"][key]

    client = connect(sqlite_uri(store / "mlflow.db"))
    tracked = client.search_runs([client.get_experiment_by_name(table["title"]).experiment_id])
    assert {run.info.status for run in tracked} == {"FINISHED"}
    tracked = [run for run in tracked if "ablate.id" in run.data.tags]
    assert Counter(run.data.tags["ablate.id"] for run in tracked) == Counter(list(runs))
    trials = optuna.load_study(
        study_name=table["title"], storage=sqlite_uri(store / "optuna.db")
    ).trials
    assert [trial.state.name for trial in trials] == ["COMPLETE"] * len(runs)
    return {
        "rows": table["rows"],
        "curves": {
            run.data.tags["ablate.id"]: sorted(
                (x.step, x.value) for x in client.get_metric_history(run.info.run_id, "train_loss")
            )
            for run in tracked
        },
        "weights": {
            name: [
                x.numpy().tobytes()
                for x in load_tensors(store / run["folder"] / "../weights.pt").values()
            ]
            for name, run in runs.items()
        },
    }


def soak(folder: Path, kills: int, seeds: int, steps: int, longest: float) -> str:
    study, generator = write_study(folder, seeds, steps), random.Random(0)
    unbroken = finish(study, folder / "unbroken")
    killed = stores = resumed = 0
    while killed < kills:  # a study that finishes early is followed by a new one
        store = folder / f"killed-{stores}"
        while killed < kills and interrupt(study, store, generator, longest):
            killed += 1
        assert finish(study, store) == unbroken
        resumed += logged(store, "Resuming")
        stores += 1
    return f"{killed} kills, {resumed} resumes, {stores} stores: each equals the unbroken one."


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    with tempfile.TemporaryDirectory() as scratch:
        print(soak(Path(scratch), parser.parse_args().kills, seeds=3, steps=800, longest=10))
