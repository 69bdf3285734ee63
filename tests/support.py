"""What tests of whole studies share."""

import json
import os
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.version import Version

from ablations.execution.jobs import Job
from ablations.planning.runs import plan_study, prepare_data
from ablations.store.store import Store
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from ablations.study.variants import expand_rows
from ablations.tracking.mlflow.client import connect, sqlite_uri
from tests.in_process import call

ROOT = Path(__file__).parents[1]
ABLATE = [sys.executable, "-m", "ablations"]
TINY = {
    "model.layers": 1,
    "model.d_model": 16,
    "model.heads": 2,
    "model.dropout": 0.1,
    "train.steps": 6,
    "train.warmup": 3,
    "train.batch_tokens": 128,
    "decode.beam": 2,
    "decode.extra_length": 2,
}
HAS_MUON = Version(version("torch")) >= Version("2.9")
NEWEST_OPTIMIZER = "muon" if HAS_MUON else "adamw"
# Characters that would open another database if a URI did not quote them.
ODD_NAME = "store %20" if version("sqlalchemy").startswith("2.0.") else "st?re %20"
TIMINGS = ("seconds", "tokens_per_second")


def real_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the real data '{name}' is not beside the checkout")
    return path


def write_study(folder, base={}, file="study.yaml", **keys):  # noqa: B006
    path = Path(folder) / file
    path.write_text(json.dumps({"scale": "demo", "seeds": 1, "base": TINY | base, **keys}))
    return path


def write_small_corpus(folder, pairs=300):
    from lightning_modules.data.demo import demo_splits

    folder.mkdir(exist_ok=True)
    for split, lines in demo_splits().items():
        for side, language in enumerate(("en", "de")):
            kept = lines[: pairs if split == "train" else 12]
            (folder / f"{split}.{language}").write_text("".join(x[side] + "\n" for x in kept))
    return folder


def ablate(*arguments, code=0, prefix=(), env={}, **options):  # noqa: B006
    done = subprocess.run(
        [*prefix, *ABLATE, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=500,
        env=os.environ | env,
        **options,
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def table_json(*arguments, command=call, **options):
    return json.loads(command(*arguments, "--format", "json", **options).stdout)


def runs_of(table):
    return [run for row in table["rows"] for run in row["runs"]]


def scores(table):
    return {
        run["id"]: {key: x for key, x in run["metrics"].items() if key not in TIMINGS}
        for run in runs_of(table)
    }


def planned(path, store, **overrides):
    study = load_study(path, Overrides(**overrides))
    rows = expand_rows(study)
    store.create()
    plan = plan_study(study, rows, store.cache)
    prepare_data(study, rows, plan, store.cache)
    return plan


def job_for(store, row, run=None, **options):
    runs = [(row.setup, run or row.runs[0])]
    return Job(store=str(store.root), directory=str(Path.cwd()), runs=runs, **options)


def train_here(path, store, **overrides):
    """As a worker would, without the seconds that starting one takes."""
    from ablations.execution.work import run_job

    plan = planned(path, store, **overrides)
    for row, run in plan.table_runs():
        outcome = run_job(job_for(store, row, run))
        assert outcome.status == "done", outcome.cause
    return store.remember(plan)


def weights_of(store, run):
    from ablations.tasks.lightning.weights import load_tensors

    return load_tensors(store.folder(run).training.weights)


def same_weights(one, other):
    return one.keys() == other.keys() and all(one[key].equal(other[key]) for key in one)


def local_client(root):
    return connect(sqlite_uri(Store(root).root / "mlflow.db"))


def logged_runs(client, title, kind="run"):
    experiment = client.get_experiment_by_name(title).experiment_id
    return list(client.search_runs([experiment], f"tags.`ablate.kind` = '{kind}'"))


def logged_curve(client, run, metric):
    """A run that was logged as it went on has its last step twice, and the later value holds."""
    history = client.get_metric_history(run.info.run_id, metric)
    *earlier, last = sorted(history, key=lambda x: (x.step, x.timestamp))
    if earlier and earlier[-1].step == last.step:
        earlier.pop()
    return [x.value for x in (*earlier, last)]


def trials(storage, title):
    import optuna

    uri = storage if isinstance(storage, str) else sqlite_uri(storage / "optuna.db")
    opened = optuna.storages.RDBStorage(uri)
    try:
        return optuna.load_study(study_name=title, storage=opened).trials
    finally:
        opened.engine.dispose()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def stored_results(folder):
    """Of the study that was run last in a folder."""
    from ablations.planning.results import read_results

    store = Store(Path(folder) / "mlruns")
    return read_results(store, store.plans()[0])
