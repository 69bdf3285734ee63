import base64
import json
import zlib
from types import SimpleNamespace

import pytest

from ablations.store.store import Store
from ablations.tracking.mlflow.views import study_views
from tests.support import planned


@pytest.mark.parametrize(
    ("seeds", "order"), [(50, "metrics.`points`"), (51, "attributes.start_time")]
)
def test_curves_never_average_only_the_best_runs(toy, seeds, order):
    plan = planned(toy(variants={"b": {"toy.a": 1}}), Store("mlruns"), seeds=seeds)
    tag = study_views(plan, SimpleNamespace(runs={}))["mlflow.sharedViewState.curves"]
    state = json.loads(tag)["state"].removeprefix("deflate;")
    assert json.loads(zlib.decompress(base64.b64decode(state)))["orderByKey"] == order
