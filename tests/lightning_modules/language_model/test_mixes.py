from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lightning_modules.language_model.batches import WindowSteps
from lightning_modules.language_model.shares import shares_of, window_counts
from lightning_modules.language_model.tokens import Stream
from lightning_modules.training.config import TrainConfig

TRAIN = TrainConfig(batch_tokens=28, micro_batch_tokens=12)


@pytest.fixture
def steps(tmp_path):
    """Source n counts from 1,000 n, and has 100 windows."""
    streams = [Stream(tmp_path / str(n), 403) for n in range(3)]
    for n, stream in enumerate(streams):
        np.arange(1000 * n, 1000 * n + 404, dtype=np.int32).tofile(stream.path)
    return lambda weights, seed=1: WindowSteps(
        shares_of(dict(zip(streams, weights, strict=True))), 4, TRAIN, seed
    )


def labels(steps, numbers, *process):
    return [x for n in numbers for y in steps.at(n, *process).batches for x in y.labels.tolist()]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(0, 50), min_size=1, max_size=6).filter(any), st.integers(0, 10**12))
def test_counts_follow_the_shares_and_grow_one_at_a_time(weights, windows):
    shares = shares_of(dict(enumerate(weights)))
    now, then = (window_counts(shares, n) for n in (windows, windows + 1))
    assert sum(now.values()) == windows
    assert sorted(then[x] - now[x] for x in now) == [0] * (len(weights) - 1) + [1]
    for source, weight in enumerate(weights):
        error = now[source] - Fraction(windows * weight, sum(weights))
        assert abs(error) <= (Fraction(len(weights), 2) if weight else 0)


def test_a_mix_has_its_shares_and_repeats_no_token_within_a_pass(steps):
    mix = steps([0.2, 0, 0.1])
    seen = labels(mix, range(21))
    assert Counter(x // 1000 for x in seen) == {0: 392, 2: 196} and len(set(seen)) == len(seen)
    assert all(len({x // 1000 for x in labels(mix, [n])}) == 2 for n in range(21))
    assert sorted(labels(mix, [5], 0, 2) + labels(mix, [5], 1, 2)) == sorted(labels(mix, [5]))
    assert labels(steps([2, 0, 1]), [5]) == labels(mix, [5]) != labels(steps([2, 0, 1], 2), [5])


def test_a_child_on_its_parents_mix_gets_the_steps_of_one_run(steps):
    (child := steps([3, 1, 7])).continue_from(steps([3, 1, 7]), 5)
    assert labels(child, range(40)) == labels(steps([3, 1, 7]), range(5, 45))


@pytest.mark.parametrize("seed", [1, 2], ids=["own parent", "shared parent"])
def test_a_child_on_another_mix_first_gets_what_each_source_has_left(steps, seed):
    (child := steps([1, 2, 4], seed)).continue_from(parent := steps([6, 1, 0]), 13)
    before, after = labels(parent, range(13)), labels(child, range(22))
    assert Counter(x // 1000 for x in after) == {0: 88, 1: 176, 2: 352}
    assert len(set(before + after)) == len(before + after)
    assert sum(x < 1000 for x in before + after) == 400
