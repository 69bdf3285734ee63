import json
import sys
from unittest import mock

import pytest

from ablations.tracking.trackers import Trackers
from tests.ablations.tasks.command.programs import SCORE


@pytest.fixture(autouse=True)
def no_trackers(request):
    if "trackers" in request.node.name:
        yield
        return
    with mock.patch.object(Trackers, "sync"):
        yield


@pytest.fixture
def study(tmp_path):
    """`yaml` is appended as it is, for what JSON would spell in another way."""

    def write(script=SCORE, yaml="", folder=tmp_path, **keys):
        if script is not None:
            (folder / "train.py").write_text(script)
        usual = {"command": [sys.executable, "train.py", "{seed}"], "metrics": {"val_loss": "min"}}
        lines = (f"{k}: {json.dumps(x)}\n" for k, x in (usual | {"seeds": 1} | keys).items())
        (folder / "study.yaml").write_text("".join(lines) + yaml)
        return folder / "study.yaml"

    return write
