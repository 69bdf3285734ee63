"""How many captured runs a worker gets."""

import pytest

from ablations.execution.shared_gpu.sharing import Sharing
from ablations.execution.shared_gpu.suitability import suitable_sharing
from ablations.study.loader import load_study
from ablations.study.overrides import Overrides
from lightning_modules.errors import InputError
from tests.support import planned, write_study

CLAIM = {"says": "Faster.", "tests": {"row": "x", "metric": "seconds", "expect": "better"}}
BY_TIME = {"trials": 2, "metric": "seconds", "space": {"model.d_ff": {"low": 8, "high": 16}}}


def together(path, store, picked=(), **flags):
    study = load_study(path, Overrides()), planned(path, store)
    return suitable_sharing(Sharing(capture=True, **flags), [study], picked).runs_per_worker


def test_small_runs_share_a_card_unless_their_times_are_asked_for(tmp_path, store):
    path = write_study(tmp_path)
    assert together(path, store) == 32
    assert together(path, store, ["tokens_per_second"]) == 1


@pytest.mark.parametrize(
    "keys",
    [
        {"base": {"model.d_model": 512, "model.d_ff": 2048, "train.batch_tokens": 25_000}},
        {"show": ["seconds"]},
        {"margin": {"tokens_per_second": 100}},
        {"claims": [CLAIM], "variants": {"x": {"model.heads": 1}}},
    ],
    ids=lambda keys: next(iter(keys)),
)
def test_a_large_or_timed_run_has_the_card_to_itself(tmp_path, store, keys):
    path = write_study(tmp_path, **keys)
    assert together(path, store) == 1
    assert together(path, store, together=3) == 3


def test_a_search_for_speed_never_shares(tmp_path, store):
    path = write_study(tmp_path, tune=BY_TIME)
    assert together(path, store) == 1
    with pytest.raises(InputError, match="no times to tune"):
        together(path, store, together=2)
