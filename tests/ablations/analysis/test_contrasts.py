from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ablations.analysis import contrasts, resampling
from ablations.analysis.contrasts import Sample, estimates
from ablations.analysis.holm import holm
from ablations.analysis.resampling import resampled_scores
from ablations.analysis.scores import Contrast, SeedScores
from ablations.analysis.verdicts import judge
from ablations.records.margins import Margin
from tests.ablations.analysis.made_up import COUNTED, SCORE, mean_of_counts, row, scores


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
    raw = [2 * stats.t.sf(abs(d) / se, df) for d, se, df in expected]
    adjusted = holm(raw)
    for score, (d, se, df), own, p in zip(found, expected, raw, adjusted, strict=True):
        assert (score.delta, score.se, score.df, score.p) == pytest.approx((d, se, df, p))
        # Holm tested it when only the larger significant p and the others were left.
        left = sum(x >= 0.05 or (p < 0.05 and y >= own) for x, y in zip(adjusted, raw, strict=True))
        level = 1 - 0.05 / left
        assert (score.low, score.high) == pytest.approx(stats.t.interval(level, df, d, se))


@pytest.fixture
def unmoderated(monkeypatch):
    """Without the prior, the test is Welch's."""
    monkeypatch.setattr(contrasts, "PRIOR_DF", 0)


def test_a_difference_is_welchs_test(unmoderated):
    base, other = np.array([1.0, 4, 9]), np.array([3.0, 12, 20, 7])
    samples = {(0, "set"): Sample(base), (1, "set"): Sample(other)}
    [found] = estimates(samples, [{(1, "set"): 1, (0, "set"): -1}])
    welch = stats.ttest_ind(other, base, equal_var=False)
    assert (found.p, found.df) == pytest.approx((welch.pvalue, welch.df))
    assert found.interval(0.01) == pytest.approx(tuple(welch.confidence_interval(0.99)))


@pytest.mark.parametrize(
    ("weights", "sets"),
    [
        pytest.param([-0.5, 0.5, -0.5, 0.5], "aaaa", id="main effect"),
        pytest.param([1, -1, -1, 1], "aaaa", id="interaction"),
        pytest.param([-0.3, -0.1, 0.1, 0.3], "aaaa", id="trend"),
        pytest.param([-0.5, 0.5, -0.5, 0.5], "aabb", id="average over settings"),
    ],
)
def test_any_contrast_is_welch_and_satterthwaites(unmoderated, weights, sets):
    generator = np.random.default_rng(0)
    values = [generator.normal(n, n, n) for n in (2, 3, 4, 6)]
    keys = list(enumerate(sets))
    scores = dict(zip(keys, map(SeedScores, values), strict=True))
    [found] = judge(SCORE, scores, [Contrast(dict(zip(keys, weights, strict=True)))])
    shares = np.square(weights) * [stats.sem(x) ** 2 for x in values]
    value, error = np.dot(weights, [x.mean() for x in values]), np.sqrt(shares.sum())
    df = shares.sum() ** 2 / sum(shares**2 / [len(x) - 1 for x in values])
    assert (found.delta, found.se, found.df) == pytest.approx((value, error, df))
    assert (found.low, found.high) == pytest.approx(stats.t.interval(0.95, df, value, error))


AVERAGE = {(variant, name): sign / 2 for variant, sign in (("b", 1), ("a", -1)) for name in "xy"}


def test_the_sets_of_one_model_are_averaged_within_each_seed(unmoderated):
    generator = np.random.default_rng(0)
    luck = {"a": generator.normal(10, 1, 5), "b": generator.normal(12, 1, 4)}
    values = {key: luck[key[0]] + generator.normal(0, 0.3, len(luck[key[0]])) for key in AVERAGE}
    scores = {key: SeedScores(x) for key, x in values.items()}
    [found] = judge(SCORE, scores, [Contrast(AVERAGE)], Margin.parse("10%"))
    a, b = ((values[variant, "x"] + values[variant, "y"]) / 2 for variant in "ab")
    assert found.p == pytest.approx(stats.ttest_ind(b, a, equal_var=False).pvalue)
    assert found.margin == pytest.approx(a.mean() / 10)


def test_examples_are_paired_within_a_set_and_independent_between_sets():
    generator = np.random.default_rng(0)
    # Both sets get the same resamples and the same values, which must not make them one set.
    values = {"a": generator.normal(size=400)}
    values["b"] = values["a"] + generator.normal(0, 0.1, 400)

    def sample(own):
        resampled = resampled_scores(np.column_stack([own, np.ones(400)]), mean_of_counts)
        return Sample(np.full(3, own.mean()), np.tile(resampled, (3, 1)), 400)

    [found] = estimates({key: sample(values[key[0]]) for key in AVERAGE}, [AVERAGE])
    one_set = stats.sem(values["b"] - values["a"])
    assert found.standard_error == pytest.approx(one_set / np.sqrt(2), rel=0.07)
    assert found.df == pytest.approx(2 * 399)


def test_a_noisy_set_does_not_raise_the_variance_of_a_calm_one():
    noise = np.array([-1.0, 0, 1])
    samples = {key: Sample(noise * (100 if key[1] == "y" else 1)) for key in AVERAGE}
    each = [Contrast.difference("b", "a", name).weights for name in "xy"]
    assert estimates(samples, each)[0] == estimates(samples, each[:1])[0]


@given(st.lists(st.floats(0, 1), max_size=6))
def test_holm_is_closed_testing_with_bonferroni(p):
    subsets = [s for size in range(len(p)) for s in combinations(range(len(p)), size + 1)]
    expected = [
        max(min(1, len(s) * min(p[j] for j in s)) for s in subsets if i in s) for i in range(len(p))
    ]
    assert holm(p) == pytest.approx(expected)


@pytest.mark.parametrize("sentences", [500, resampling.MOST_EXAMPLES_AS_FLOATS + 1])
def test_resamples_of_a_mean_have_its_standard_error(sentences):
    values = np.random.default_rng(0).exponential(size=sentences)
    resampled = resampled_scores(np.column_stack([values, np.ones(sentences)]), mean_of_counts)
    assert resampled.std() == pytest.approx(stats.sem(values), rel=0.07)
