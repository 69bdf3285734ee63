import json
import os
import sys

import pytest

# Before torch loads: tests run side by side, and results depend on the thread count.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true")
os.environ.pop("MLFLOW_TRACKING_URI", None)


def pytest_collection_modifyitems(items):
    """The clusters take longest. Started last, they would leave the other core idle."""
    items.sort(key=lambda item: item.path.parent.name != "cluster")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("there is no GPU")


@pytest.fixture(autouse=True)
def subnormal_floats():
    """A test that runs a worker's job here turns them off, and Hypothesis needs them."""
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """Writes a study of a task that takes no time, in a working directory with no trackers."""
    from ablations.tasks.registry import TASKS
    from ablations.tracking.trackers import Trackers
    from tests import toy_task

    monkeypatch.setitem(TASKS, toy_task.NAME, toy_task.REFERENCE)
    monkeypatch.setattr(Trackers, "sync", lambda *_, **__: None)
    monkeypatch.chdir(tmp_path)

    def write(**keys):
        (tmp_path / "toy.yaml").write_text(json.dumps({"task": toy_task.NAME, **keys}))
        return tmp_path / "toy.yaml"

    return write
