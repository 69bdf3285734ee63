from itertools import product

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

from ablations.analysis.table import build_table
from tests.ablations.analysis.made_up import PERPLEXITY, SCORE, across, row, study

SPREAD = np.array([-0.01, 0, 0.01])


def test_effects_are_those_of_a_regression():
    generator = np.random.default_rng(0)
    cells = {x: generator.normal() + generator.normal(size=40) for x in product((0, 1), repeat=3)}
    rows = {
        x: row(str(x), y, parts=[part for part, has in zip("ABD", x, strict=True) if has])
        for x, y in cells.items()
    }
    lines = [(*(np.array(x) - 0.5), y) for x, own in cells.items() for y in own]
    fit = ols("y ~ A * B * D", pd.DataFrame(lines, columns=[*"ABD", "y"])).fit()
    effects = {":".join(x.of): x.scores["score"] for x in build_table(study(rows)).effects}
    assert list(effects) == ["A", "B", "D", "A:B", "A:D", "B:D"]
    for name, score in effects.items():
        assert score.delta == pytest.approx(fit.params[name])
        assert score.se == pytest.approx(fit.bse[name], rel=0.01)
    del rows[1, 0, 1]
    assert not build_table(study(rows)).effects


def test_a_grids_values_are_measured_from_the_first():
    grid = {"a": [1, 2], "b": [10, 20, 40]}
    rows = {x: row(str(x), x[0] * x[1] + SPREAD, cell=x) for x in product(*grid.values())}
    effects = {x.of: x.scores["score"].delta for x in build_table(study(rows, grid=grid)).effects}
    expected = {("a",): 70 / 3, ("b=20",): 15, ("b=40",): 45, ("a", "b=20"): 10, ("a", "b=40"): 30}
    assert effects == pytest.approx(expected)


def sized(bases, variants, metric=SCORE, sizes=(10, 100, 10_000), **more):
    settings = {
        f"s{size}": study(
            {
                name: row(
                    name, x + np.roll(SPREAD, n), metric.name, parameters=size, flops=5.0 * size
                )
                for name, x in (("base", base), ("new", new))
            },
            metric,
            base_config={key: values[n] for key, values in more.items()},
        )
        for n, (size, base, new) in enumerate(zip(sizes, bases, variants, strict=True))
    }
    return build_table(across(settings)).scaling


def test_a_trend_is_the_slope_against_log_size_in_the_good_direction():
    found = sized([1, 2, 3], [1.1, 2.5, 3.6]).trends["score"]["new"]
    assert found.delta == pytest.approx(np.polyfit(np.log([10, 100, 1e4]), [0.1, 0.5, 0.6], 1)[0])
    assert found.verdict == "better"
    # The same ratio at every size is no trend in perplexity, and a falling one is a growing gain.
    same = sized([100, 50, 20], [90, 45, 18], PERPLEXITY).trends["perplexity"]["new"]
    assert same.verdict == "inconclusive"
    falling = sized([100, 50, 20], [90, 40, 14], PERPLEXITY).trends["perplexity"]["new"]
    assert falling.delta < 0 and falling.verdict == "better"


def test_only_sizes_or_one_number_have_a_trend():
    scores = [1, 2, 3], [1, 3, 5]
    assert sized(*scores, **{"data.languages": ["de", "fr", "hi"]}) is None
    found = sized(*scores, sizes=(100, 101, 102), dropout=[0, 0.1, 0.2])
    assert (found.against, found.trends["score"]["new"].delta) == ("dropout", pytest.approx(10))


def test_the_multiplier_interpolates_and_never_extrapolates():
    bases = np.log([10, 100, 10_000])
    found = sized(bases, bases + np.log([0.5, 1.3, 2])).multipliers["score"]["new"]
    below, within, above = found.values()
    assert within.value == pytest.approx(1.3) and 1.2 < within.low < 1.3 < within.high < 1.4
    assert (below.value, below.bound, below.low, below.high) == (1, "at most", None, 1)
    assert (above.value, above.bound, above.low, above.high) == (1, "at least", 1, None)
    assert not sized([1, 3, 2], [2, 3, 4]).multipliers
