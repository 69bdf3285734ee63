from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ablations.analysis import resampling
from ablations.analysis.differences import Sample, differences, holm
from ablations.analysis.resampling import resampled_scores
from tests.ablations.analysis.made_up import COUNTED, mean_of_counts, row, scores


def plain_procedure(rows):
    """docs/statistics.md, step by step, on a [seeds, sentences] array per row."""
    sentences = rows[0].shape[1]
    generator = np.random.default_rng(0)
    draws = [generator.integers(sentences, size=sentences) for _ in range(1000)]
    y = [values.mean(axis=1) for values in rows]
    star = [np.array([values[:, draw].mean(axis=1) for draw in draws]).T for values in rows]
    n = [len(values) for values in rows]
    s2 = [np.var(values, ddof=1) for values in y]
    e = [sum(np.var(seed - s.mean(axis=0), ddof=1) for seed in s) / (len(s) - 1) for s in star]
    pool = np.median([s * (k - 1) / stats.chi2.median(k - 1) for s, k in zip(s2, n, strict=True)])
    v = [max(s2[r], e[r], (2 * pool + (n[r] - 1) * s2[r]) / (n[r] + 1)) for r in range(len(rows))]
    for r in range(1, len(rows)):
        b = np.var(star[r].mean(axis=0) - star[0].mean(axis=0), ddof=1)
        t = max(0, b - e[r] / n[r] - e[0] / n[0])
        s = v[r] / n[r] + v[0] / n[0]
        nu = s**2 / sum((v[i] / n[i]) ** 2 / (n[i] + 1) for i in (0, r))
        nu = min(nu, sum(n) - len(n))
        df = (s + t) ** 2 / (s**2 / nu + b**2 / (sentences - 1))
        yield y[r].mean() - y[0].mean(), np.sqrt(s + t), df


@pytest.mark.parametrize("seeds", [(3, 3), (3, 3, 3, 3), (2, 5, 3, 7)])
def test_the_table_follows_the_documented_procedure(seeds):
    generator = np.random.default_rng(sum(seeds))
    values = [
        generator.normal(i, 0.5, (n, 1))
        + generator.normal(0, 3, (1, 60))
        + generator.normal(0, 3, (n, 60))
        for i, n in enumerate(seeds)
    ]
    found = scores(*(row(str(i), v) for i, v in enumerate(values)), metric=COUNTED)[1:]
    expected = list(plain_procedure(values))
    adjusted = holm([2 * stats.t.sf(abs(d) / se, df) for d, se, df in expected])
    for score, (d, se, df), p in zip(found, expected, adjusted, strict=True):
        assert (score.delta, score.se, score.df, score.p) == pytest.approx((d, se, df, p))
        assert (score.low, score.high) == pytest.approx(stats.t.interval(0.95, df, d, se))


def test_rows_that_keep_their_own_variance_get_welchs_standard_error():
    base, other = np.array([1.0, 4, 9]), np.array([3.0, 12, 20, 7])
    calm = [Sample(np.array([0, 0.01, 0.02]))] * 5
    difference = differences(dict(enumerate([Sample(base), Sample(other), *calm])), [(1, 0)])[0]
    welch = stats.ttest_ind(other, base, equal_var=False)
    assert difference.estimate / difference.standard_error == pytest.approx(welch.statistic)


@given(st.lists(st.floats(0, 1), max_size=6))
def test_holm_is_closed_testing_with_bonferroni(p):
    subsets = [s for size in range(len(p)) for s in combinations(range(len(p)), size + 1)]
    expected = [
        max(min(1, len(s) * min(p[j] for j in s)) for s in subsets if i in s) for i in range(len(p))
    ]
    assert holm(p) == pytest.approx(expected)


@pytest.mark.parametrize("sentences", [500, resampling.MOST_SENTENCES_AS_FLOATS + 1])
def test_resamples_of_a_mean_have_its_standard_error(sentences):
    values = np.random.default_rng(0).exponential(size=sentences)
    resampled = resampled_scores(np.column_stack([values, np.ones(sentences)]), mean_of_counts)
    assert resampled.std() == pytest.approx(stats.sem(values), rel=0.07)
