import os
import sys

import pytest

# Before torch loads: tests run side by side, and results depend on the thread count.
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
os.environ.update(MLFLOW_DISABLE_TELEMETRY="true")
os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.fixture(autouse=True)
def subnormal_floats():
    """A test that runs a worker's job here turns them off, and Hypothesis needs them."""
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)
