"""The CPU time of logging runs to MLflow and Optuna, and of a table with many metrics."""

import json
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from typing import Any
from unittest import mock

import optuna

from ablations.execution.jobs import Job
from ablations.execution.work import run_job
from ablations.planning.planner import Planner
from ablations.records.plan import Plan
from ablations.report.formats import render
from ablations.report.sheets import sheet_of
from ablations.store.store import Store
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.tracking import optuna_mirror
from ablations.tracking.mlflow.client import sqlite_uri
from ablations.tracking.optuna_trials import add_trials
from ablations.tracking.trackers import Servers, Trackers
from ablations.workflows.tables import tabulate
from benchmarks.harness import Bench, heading, ratios, row, spread

ROUNDS = 3
SCRIPT = """
awk -v n=$1 -v seed=$2$# 'BEGIN { srand(seed); while (n--) print "m" n ": " rand() }'
"""


def finished_study(bench: Bench, variants: int, seeds: int, metrics: int) -> tuple[Store, Plan]:
    (bench.scratch / "score.sh").write_text(SCRIPT)
    keys = {
        "command": f"sh score.sh {metrics} {{seed}}",
        "metrics": {f"m{n}": "min" for n in range(metrics)},
        "variants": {f"v{n}": {f"args.x{k}": 1 for k in range(n)} for n in range(1, variants)},
        "seeds": seeds,
    }
    (path := bench.scratch / f"metrics-{metrics}.yaml").write_text(json.dumps(keys))
    (store := Store(bench.scratch / f"store-{metrics}")).create()
    plan = store.remember(Planner(load_study(path, Overrides()), store, store.cache).plan())
    for variant, each in plan.table_runs():
        run_job(Job(store=str(store.root), directory=".", runs=[(variant.setup, each)]))
    return store, plan


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def plain_trials(storage: Any, name: str, trials: Any) -> None:
    optuna.load_study(study_name=name, storage=storage).add_trials(trials)


def mirror(store: Store, plan: Plan, title: str, is_plain: bool) -> None:
    """Into databases that exist. If `is_plain`, by MLflow's and Optuna's own calls."""
    uri = sqlite_uri(store.root / "mlflow.db") if is_plain else None
    adding = plain_trials if is_plain else add_trials
    # The plain client puts artifacts in the working directory.
    with mock.patch.object(optuna_mirror, "add_trials", adding), chdir(store.root):
        Trackers(store, Servers(uri), sys.exit).sync(plan.model_copy(update={"title": title}))


def print_table(store: Store, plan: Plan) -> None:
    render(sheet_of(tabulate(store, plan)), "text", 100, details=False)


def run(bench: Bench) -> None:
    runs = finished_study(bench, variants=4, seeds=25, metrics=1)
    mirror(*runs, "creates the databases", False)
    rounds = [
        [seconds_of(mirror, *runs, f"{n} {is_plain}", is_plain) for is_plain in (False, True)]
        for n in range(ROUNDS)
    ]
    ours, plain = zip(*rounds, strict=True)
    heading("100 runs of a script", "CPU seconds", "× the first")
    row("into the store's MLflow and Optuna", spread(ours), "")
    row("the same, by their own calls", spread(plain), ratios(plain, ours))

    studies = [finished_study(bench, variants=4, seeds=3, metrics=n) for n in (20, 200)]
    print_table(*studies[0])
    rounds = [[seconds_of(print_table, *study) for study in studies] for _ in range(ROUNDS)]
    few, many = zip(*rounds, strict=True)
    print()
    heading("the table of 4 variants and 3 seeds", "CPU seconds", "× the first")
    row("20 metrics", spread(few), "")
    row("200 metrics", spread(many), ratios(many, few))
