from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests

from ablations.analysis.predictions import score_predictions
from ablations.analysis.resampling import condensed
from ablations.analysis.table import build_table
from ablations.records.results import GROUPS, Metric, RowResult, RunResult, StudyResults
from lightning_modules.errors import InputError
from tests.ablations.analysis.made_up import (
    COUNTED,
    SCORE,
    across,
    benchmarked,
    row,
    run,
    scores,
    study,
)
from tests.ablations.analysis.test_predictions import REFERENCES, predictions


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def columns(values):
    """From [columns, variants, ...]."""
    return {f"c{n}": {f"v{k}": x for k, x in enumerate(own)} for n, own in enumerate(values)}


def average(results):
    return build_table(results).breakdowns[0].average


@pytest.mark.parametrize("make", [benchmarked, lambda x: across(x, average=True)])
def test_the_average_is_the_test_of_each_seeds_mean(make):
    values = 5 + normal(6, 3, 4) + normal(3, 4, seed=1)
    expected = scores(*(row(f"v{n}", x) for n, x in enumerate(values.mean(0))))
    for found, wanted in zip(average(make(columns(values))).values(), expected, strict=True):
        for key in ("mean", "sd", "n", "delta", "low", "high", "p", "df", "covers"):
            assert getattr(found, key) == pytest.approx(getattr(wanted, key))


def test_seeds_are_matched_by_label_and_not_by_order():
    results = benchmarked(columns(normal(3, 2, 4)))
    first = results.benchmarks["c0"]
    turned = replace(first, rows=[replace(x, runs=x.runs[::-1]) for x in first.rows])
    other = replace(results, benchmarks={**results.benchmarks, "c0": turned})
    assert average(other)["v1"].se == pytest.approx(average(results)["v1"].se)


def test_settings_with_other_seeds_are_independent():
    noise = normal(2, 30) * [[1], [3]]
    settings = {
        f"c{n}": {
            name: RowResult(name, [run(x + gain, 100 * n + s) for s, x in enumerate(own)])
            for name, gain in (("a", 0), ("b", 1))
        }
        for n, own in enumerate(noise)
    }
    welch = np.sqrt(2 * noise.var(axis=1, ddof=1).sum() / 30) / 2
    assert average(across(settings, average=True))["b"].se == pytest.approx(welch, rel=0.001)


def test_a_missing_run_leaves_the_average_the_mean_of_the_cells():
    own = columns(normal(2, 2, 30) * np.array([1, 1e-6])[:, None, None])
    for name in ("v0", "v1"):
        own["c0"][name] = own["c0"][name][:20]
    found = average(benchmarked(own))["v1"]
    assert found.mean == pytest.approx(np.mean([x["v1"].mean() for x in own.values()]))
    welch = np.sqrt(sum(x.var(ddof=1) / 20 for x in own["c0"].values())) / 2
    assert found.se == pytest.approx(welch, rel=0.02)


def test_no_two_averages_are_over_different_columns():
    values = 5 + normal(3, 3, 3)
    own = columns(values)
    own["c0"]["v0"] = own["c1"]["v1"] = []
    table = build_table(across(own, average=True))
    [breakdown] = table.breakdowns
    assert breakdown.averaged == ["c1", "c2"]
    assert (breakdown.average["v1"].mean, breakdown.average["v1"].reason) == (
        None,
        "missing scores",
    )
    assert breakdown.average["v2"].delta == pytest.approx((values[1:, 2] - values[1:, 0]).mean())
    assert "leaves out c0" in table.warnings[0] and "'v1'" in table.warnings[1]


def test_a_diverged_or_unfinished_column_gives_the_average_no_verdict():
    own = columns(normal(2, 3, 3))
    own["c0"] |= {"v1": [1, 2, "diverged"], "v2": ["pending"] * 3}
    found = average(across(own, average=True))
    assert (found["v1"].verdict, found["v1"].low) == ("unstable", None)
    assert (found["v2"].mean, found["v2"].reason) == (None, "no runs")


def test_the_single_columns_are_one_family_and_are_tallied():
    values = 50 + normal(4, 3, 5)
    values[:, 1] += np.array([9, 9, -9, 0])[:, None]
    [breakdown] = build_table(benchmarked(columns(values))).breakdowns
    cells = [own[name] for own in breakdown.columns.values() for name in ("v1", "v2")]
    raw = [2 * stats.t.sf(abs(x.delta) / x.se, x.df) for x in cells]
    assert [x.p for x in cells] == pytest.approx(multipletests(raw, method="holm")[1])
    assert breakdown.average["v1"].tally == {"better": 2, "worse": 1, "inconclusive": 1}
    alone = build_table(across(columns(values)))
    assert not alone.breakdowns
    assert alone.settings["c0"].rows[1].scores["score"].p < cells[0].p


def test_metrics_are_averaged_only_in_one_direction_and_a_large_scale_is_named():
    def results(goal):
        rows = [
            RowResult(
                name,
                [
                    RunResult(f"{name}{x}", x, "finished", metrics={"a": x, "b": 90 + x})
                    for x in own
                ],
            )
            for name, own in (("base", (1, 2)), ("new", (3, 5)))
        ]
        metrics = [Metric("a", "a", "max"), Metric("b", "b", goal)]
        return StudyResults("wide", None, metrics, rows, average=True)

    table = build_table(results("max"))
    assert (table.breakdowns[0].metric.name, table.breakdowns[0].average["new"].mean) == (
        "average",
        49,
    )
    assert any("The scale of b dominates" in x for x in table.warnings)
    with pytest.raises(InputError, match="Higher is better in a and lower in b"):
        build_table(results("min"))


def test_one_run_a_cell_is_scipys_paired_test():
    values = 10 * normal(7, 1, 1) + normal(7, 2, 1, seed=1)
    found = average(across(columns(values), average=True, unit="settings"))["v1"]
    expected = stats.ttest_rel(values[:, 1, 0], values[:, 0, 0])
    assert (found.p, found.low, found.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )
    assert found.covers == ("settings",)
    assert found.tally["wins"] == (values[:, 1] > values[:, 0]).sum()
    assert average(across(columns(values), average=True))["v1"].reason == "one seed"


def test_one_checkpoint_is_paired_over_examples():
    a, b = 5 * normal(500) + normal(2, 500, seed=1)
    rows = row("a", [a]), row("b", [b])
    found = scores(*rows, metric=COUNTED, unit="examples")[1]
    assert found.se == pytest.approx(stats.sem(b - a), rel=0.06)
    assert (found.df, found.covers) == (pytest.approx(500 / 4 - 1), ("examples",))
    assert scores(*rows, metric=COUNTED)[1].reason == "one seed"


def test_benchmarks_have_their_own_examples_and_settings_share_theirs():
    own = columns([normal(2, 1, 300)] * 4)
    alone = build_table(study(own["c0"], COUNTED, unit="examples")).rows[1].scores["score"].se
    assert average(benchmarked(own, COUNTED, unit="examples"))["v1"].se == pytest.approx(alone / 2)
    settings = {name: study(x, COUNTED) for name, x in own.items()}
    assert average(across(settings, average=True, unit="examples"))["v1"].se == pytest.approx(alone)


def test_groups_give_statsmodels_clustered_error_even_from_an_export():
    groups = np.random.default_rng(0).permutation(np.arange(1200) % 40)
    values = normal(2, 40)[:, groups] + normal(2, 1200, seed=1)
    rows = [
        row(name, [x], each={"counts": {GROUPS: numbers[:, None]}})
        for name, x, numbers in zip("ab", values, (groups, 99 - groups), strict=True)
    ]
    found = scores(*rows, metric=COUNTED, unit="examples")[1]
    fit = sm.OLS(values[1] - values[0], np.ones(1200)).fit(
        cov_type="cluster", cov_kwds={"groups": groups}
    )
    assert (found.se, found.df) == (pytest.approx(fit.bse[0], rel=0.06), pytest.approx(39))
    kept = [condensed(x.runs[0].counts(), {"score": COUNTED.from_counts}) for x in rows]
    rows = [
        replace(x, runs=[replace(x.runs[0], counts=y.copy)])
        for x, y in zip(rows, kept, strict=True)
    ]
    exported = scores(*rows, metric=COUNTED, unit="examples")[1]
    assert (exported.se, exported.df) == pytest.approx((found.se, found.df), rel=1e-5)


def predicted(name, frames, metric):
    scored = [score_predictions(frame, [metric]) for frame in frames]
    runs = [
        RunResult(f"{name}{n}", n, "finished", metrics=x, counts=y.copy)
        for n, (x, y) in enumerate(scored)
    ]
    return RowResult(name, runs)


def test_predictions_have_the_error_of_a_plain_bootstrap():
    a, b = predictions(size=150), predictions(size=150, seed=1)
    rows = predicted("a", [a], "spearman"), predicted("b", [b], "spearman")
    found = scores(*rows, metric=Metric("spearman", "", "max"), unit="examples")[1]
    drawn, spearman = (
        np.random.default_rng(5).integers(150, size=(300, 150)),
        REFERENCES["spearman"],
    )
    plain = np.std([spearman(b.iloc[x]) - spearman(a.iloc[x]) for x in drawn])
    assert found.se == pytest.approx(plain, rel=0.12)


def test_examples_are_paired_only_where_ids_and_labels_match():
    def judged(change, **more):
        frames = [predictions(seed=n).assign(**more) for n in range(4)]
        rows = predicted("a", frames[:2], "f1"), predicted("b", map(change, frames[2:]), "f1")
        return scores(*rows, metric=Metric("f1", "f1", "max"))[1]

    assert judged(lambda x: x[::-1], example=range(60)).covers == ("seeds", "examples")
    assert judged(lambda x: x[::-1]).covers == ("seeds",)
    other_ids = judged(lambda x: x.assign(example=x.example + 1), example=range(60))
    other_labels = judged(lambda x: x.assign(label=1 - x.label), example=range(60))
    assert other_ids.reason == other_labels.reason == "other sentences"


def test_a_setting_that_has_not_started_may_list_more_metrics():
    done, waiting = study({"a": [1, 2], "b": [3, 5]}), study({"a": ["pending"], "b": ["pending"]})
    waiting = replace(waiting, metrics=[Metric("other", "other", "min"), SCORE])
    table = build_table(across({"waiting": waiting, "done": done}, average=True))
    assert [column.name for column in table.columns] == ["score"]
