"""`reseed` varies a seed that a program fixes in its source, and nothing else."""

import hashlib
import json
import os
import random
import subprocess
import sys

import numpy as np
import pytest

from ablations.tasks.command.environment import with_reseeding
from tests.ablations.tasks.command.programs import first_id, run
from tests.support import runs_of

FIXED = "import random, sys\nrandom.seed(1337)\nprint('val loss', random.random() + len(sys.argv))"


def hashed(run_seed, own):
    return int.from_bytes(hashlib.sha256(f"{run_seed}:{own}".encode()).digest()[:4])


def printed(script, **variables):
    environment = with_reseeding({**os.environ, "ABLATE_SEED": "2", **variables})
    return json.loads(subprocess.check_output([sys.executable, "-c", script], env=environment))


def test_equal_scores_get_no_verdict_and_the_fix_that_the_message_names_works(study, store):
    keys = {"command": [sys.executable, "train.py"], "seeds": 3, "variants": {"a": {"args.x": 1}}}
    table, before = run(study(FIXED, **keys), store), first_id(study(FIXED, **keys), store)
    assert table["rows"][1]["metrics"]["val_loss"]["reason"] == "no variation"
    assert "add 'reseed: true'" in " ".join(table["warnings"])
    assert first_id(study(FIXED, reseed=False, **keys), store) == before
    table = run(study(FIXED, reseed=True, **keys), store)
    expected = [random.Random(hashed(seed, 1337)).random() + 1 for seed in (1, 2, 3)]
    assert [x["metrics"]["val_loss"] for x in runs_of(table)[:3]] == expected
    assert not table["warnings"]


def test_one_variant_that_ignores_its_seed_gets_no_verdict(study, store):
    script = "import sys\nprint('val loss', 9 if sys.argv[2:] else int(sys.argv[1]) / 100)"
    table = run(study(script, seeds=3, variants={"fixed": {"args.x": 1}}), store)
    cell = table["rows"][1]["metrics"]["val_loss"]
    assert (cell["verdict"], cell["reason"]) == (None, "no variation") and cell["delta"] == 8.98
    assert "the same scores in 'fixed'" in " ".join(table["warnings"])


def test_numpy_is_reseeded_but_not_own_generators_and_another_sitecustomize_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.theirs = 5")
    script = """
import random, sys
from numpy.random import default_rng, rand, seed
seed(), random.seed(), seed(seed=7)
print([rand(), default_rng(7).random(), random.Random(7).random(), sys.theirs])
"""
    own = [np.random.default_rng(7).random(), random.Random(7).random()]
    expected = [np.random.RandomState(hashed(2, 7)).rand(), *own, 5]
    assert printed(script, PYTHONPATH=str(tmp_path)) == expected


@pytest.mark.slow
def test_torch_is_reseeded_once_for_all_devices():
    script = """
import torch
torch.manual_seed(7)
of_cuda = torch.cuda._lazy_seed_tracker.manual_seed_all_cb
lazy = [x.cell_contents for x in of_cuda[0].__closure__] if of_cuda else [torch.cuda.initial_seed()]
print([torch.initial_seed(), *lazy, torch.Generator().manual_seed(7).initial_seed()])
"""
    assert printed(script) == [hashed(2, 7), hashed(2, 7), 7]
