"""Variants whose runs continue the same parents are compared within each seed."""

import numpy as np
import pytest
from scipy import stats

from ablations.analysis.table import build_table
from tests.ablations.analysis.made_up import COUNTED, across, row, scores, study

PARENTS = np.array([10.0, 50.0, 20.0, 90.0, 40.0, 70.0])
NOISE = np.random.default_rng(0).normal(size=(2, 6))


def test_the_parents_noise_cancels_and_the_test_is_near_scipys_paired_one():
    base, other = PARENTS + NOISE[0], PARENTS + NOISE[1] + 4
    rows = row("base", base), row("other", other)
    found, without = scores(*rows, is_paired=True)[1], scores(*rows)[1]
    assert (found.verdict, without.verdict) == ("better", "inconclusive")
    interval = stats.ttest_rel(other, base).confidence_interval()
    assert found.low <= interval.low and found.high >= interval.high
    assert found.high - found.low < 1.05 * (interval.high - interval.low)


def test_the_noise_of_examples_is_kept():
    examples = np.random.default_rng(1).normal(size=(2, 1, 200)) * 30
    base, other = (PARENTS + NOISE)[:, :, None] + examples
    rows = row("base", base), row("other", other)
    found = scores(*rows, metric=COUNTED, is_paired=True)[1]
    error = stats.sem(examples[1, 0] - examples[0, 0])
    assert (found.high - found.low) / 2 == pytest.approx(2 * error, rel=0.1)


def test_an_average_is_paired_too_but_not_seeds_that_one_side_lacks():
    rows = {"base": PARENTS + NOISE[0], "other": PARENTS + NOISE[1] + 4}
    settings = {name: study(rows, is_paired=True) for name in ("a", "b")}
    average = build_table(across(settings, average=True)).breakdowns[0].average
    assert average["other"].verdict == "better"
    fewer = row("base", rows["base"]), row("other", rows["other"][:4])
    assert scores(*fewer, is_paired=True)[1] == scores(*fewer)[1]
