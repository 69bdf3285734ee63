"""What each run of a function that takes no time costs, beyond what a study costs once."""

import contextlib
import time

from sklearn.dummy import DummyRegressor

from ablations.execution.engines import Resources
from ablations.runner import Request, run_study
from ablations.store.store import Store
from ablations.study.overrides import Overrides
from ablations.tracking.trackers import Servers
from benchmarks.harness import Bench, heading, row

SEEDS = (5, 5, 105)
"""The first study only warms up."""


def seconds_of(bench: Bench, number: int, seeds: int) -> tuple[float, float]:
    """Until the table, and until the trackers have everything."""
    space = {"__name__": "__main__", "DummyRegressor": DummyRegressor}
    exec("def train(seed, shift=0): return DummyRegressor and seed + shift", space)
    study = {"function": space["train"], "metrics": {"loss": "min"}, "vary": {"args.shift": [1]}}
    store, shown, started = Store(bench.scratch / f"store-{number}"), [], time.perf_counter()
    given = Overrides(seeds=seeds), store, Resources(workers=1), Servers(), Request()
    run_study(study, *given, lambda _: shown.append(time.perf_counter()))
    return shown[0] - started, time.perf_counter() - started


def run(bench: Bench) -> None:
    with contextlib.chdir(bench.scratch):
        _, few, many = (seconds_of(bench, *each) for each in enumerate(SEEDS))
    runs = 2 * (SEEDS[2] - SEEDS[1])
    heading("with one worker", "seconds for 10 runs", "for each further run")
    for n, name in enumerate(("until the table", "until MLflow and Optuna have everything")):
        row(name, f"{few[n]:.1f}", f"{(many[n] - few[n]) / runs:.3f}")
