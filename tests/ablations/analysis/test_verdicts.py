import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ablations.cli.output import print_sheet
from ablations.records.results import RowResult
from ablations.report.sheets import sheet_of
from tests.ablations.analysis.made_up import COUNTED, PERPLEXITY, SCORE, render, row, scores, table

BASE = row("base", [10.0, 10.1, 9.9])
HIGH = row("high", [12.0, 12.1, 11.9])


def test_each_verdict():
    low, near = row("low", [8.0, 8.1, 7.9]), row("near", [10.0, 10.15, 9.9])
    wild = row("wild", [8, 10.5, 13])
    found = scores(BASE, HIGH, low, near, wild, margins={"score": 1.0})
    assert [s.verdict for s in found] == [None, "better", "worse", "equivalent", "inconclusive"]
    assert (found[0].delta, found[0].low, found[0].high, found[0].p) == (None,) * 4
    assert scores(BASE, near)[1].verdict == "inconclusive"
    assert scores(BASE, HIGH, metric=replace(SCORE, goal="min"))[1].verdict == "worse"


def test_perplexity_is_tested_as_a_logarithm_and_shown_in_its_own_units():
    base, other = [20.0, 21, 22.5], [30.0, 31, 33]
    rows = row("base", base, "perplexity"), row("other", other, "perplexity")
    shown = scores(*rows, metric=PERPLEXITY)[1]
    logs = scores(row("base", np.log(base)), row("other", np.log(other)))[1]
    assert (shown.mean, shown.sd) == pytest.approx((np.mean(other), np.std(other, ddof=1)))
    assert shown.delta == pytest.approx(np.mean(other) - np.mean(base))
    assert (shown.p, shown.verdict) == (pytest.approx(logs.p), "worse")
    assert (shown.low, shown.high) == pytest.approx(np.mean(base) * np.expm1([logs.low, logs.high]))


@pytest.mark.parametrize(
    ("margin", "verdict"), [(0.5, "inconclusive"), (5, "equivalent"), (500, "equivalent")]
)
def test_a_perplexity_margin_is_in_points(margin, verdict):
    rows = row("base", [99, 100, 101], "perplexity"), row("b", [99.2, 100.1, 101], "perplexity")
    assert scores(*rows, metric=PERPLEXITY, margins={"perplexity": margin})[1].verdict == verdict


def test_a_wild_perplexity_stays_finite_and_inside_its_interval():
    rows = row("base", [20, 21, 22], "perplexity"), row("b", [20, 1e300, 25], "perplexity")
    score = scores(*rows, metric=PERPLEXITY)[1]
    assert score.low <= score.delta <= score.high < math.inf
    assert score.sd < math.inf


@pytest.mark.parametrize("broken", ["diverged", math.inf, math.nan])
def test_a_diverged_seed_makes_its_row_unstable(broken):
    _, score, high = scores(BASE, row("b", [20, broken, 22]), HIGH)
    assert (score.verdict, score.mean, score.n, score.survivors) == ("unstable", 21, 2, True)
    assert (score.low, score.high, score.p) == (None,) * 3
    assert high == scores(BASE, HIGH)[1]


def test_an_unstable_base_gives_no_row_an_interval():
    result = table(row("base", [10, 10.1, "diverged"]), HIGH)
    score = result.rows[1].scores["score"]
    assert (score.verdict, score.low, score.reason) == (None, None, "base unstable")
    assert "The baseline is unstable" in result.warnings[0]


@pytest.mark.parametrize("status", ["failed", "pending", "running"])
def test_unfinished_runs_are_not_counted(status):
    _, some, none = scores(BASE, row("some", [12, 12.1, 11.9, status]), row("none", [status]))
    assert some == scores(BASE, HIGH)[1]
    assert (none.n, none.mean, none.verdict, none.reason) == (0, None, None, "no runs")


def test_one_seed_gives_no_verdict_and_two_a_warning():
    result = table(BASE, row("one", [15]), row("two", [15, 15.1]))
    one, two = (r.scores["score"] for r in result.rows[1:])
    assert (one.delta, one.sd, one.verdict, two.verdict) == (5, None, None, "better")
    assert "One seed gives no verdict: 'one'" in result.warnings[0]
    assert "Two seeds" in result.warnings[1]
    assert scores(row("base", [10]), HIGH)[1].reason == "base too few"


@pytest.mark.parametrize("values", [(0.1, 0.7), (0.0, 0.0)])
def test_no_verdict_when_the_seed_changes_nothing(values):
    result = table(row("base", [values[0]] * 3), row("b", [values[1]] * 3))
    score = result.rows[1].scores["score"]
    assert (score.sd, score.verdict, score.p, score.reason) == (0, None, None, "no variation")
    assert "The seed changes nothing" in result.warnings[0]


def test_deterministic_rows_are_still_tested_over_sentences():
    base, other = np.random.default_rng(0).normal(size=(2, 400))
    score = scores(row("base", [base] * 3), row("b", [other + 1] * 3), metric=COUNTED)[1]
    assert score.se == pytest.approx(stats.sem(other - base), rel=0.07)
    assert score.df == pytest.approx(399)


def test_twins_count_once():
    rows = BASE, HIGH, RowResult("as base", BASE.runs), RowResult("as high", HIGH.runs)
    result = table(*rows)
    _, high, as_base, as_high = (r.scores["score"] for r in result.rows)
    assert high == as_high == scores(BASE, HIGH)[1]
    assert (as_base.delta, as_base.verdict, as_base.reason) == (0, None, "same as base")
    assert [r.twin for r in result.rows] == [None, None, "base", "high"]


def test_the_seeds_said_to_be_needed_settle_the_row():
    def rows(n):
        spread = stats.zscore(np.arange(n), ddof=1)
        return row("base", 10 + spread), row("b", 11 + spread)

    needed = scores(*rows(8))[1].seeds_needed
    assert scores(*rows(needed))[1].verdict == "better"
    assert scores(*rows(needed - 2))[1].verdict == "inconclusive"


def test_no_number_of_seeds_mends_a_small_test_set():
    generator = np.random.default_rng(0)
    base, other = stats.zscore(generator.normal(size=(2, 50)), axis=1)
    noise = generator.normal(0, 0.01, (2, 3, 1))
    rows = row("base", base + noise[0]), row("b", other + 0.1 + noise[1])
    score = scores(*rows, metric=COUNTED)[1]
    assert (score.seeds_needed, score.obstacle) == (None, "test set too small")
    assert scores(BASE, row("b", [10, 10.1, 9.901]))[1].obstacle == "too many seeds"


def test_the_detectable_difference_has_80_percent_power():
    score = scores(BASE, HIGH, row("c", [10, 10.1, 10.2]), row("d", [9, 9.2, 9.1]))[1]
    threshold = stats.t.isf(0.05 / 2 / 3, score.df)
    power = stats.nct.sf(threshold, score.df, score.detectable / score.se)
    assert power == pytest.approx(0.8, abs=0.02)


OURS = {"folder": "runs/x"}


@pytest.mark.parametrize("looks", [(), (3, 5)])
def test_failed_seeds_of_our_own_runs_withhold_the_verdict_on_either_side(looks):
    broken = row("broken", [12, 12.1, 11.9, "failed", 12], each=OURS)
    _, score, high = scores(BASE, broken, HIGH, looks=looks)
    assert (score.verdict, score.reason, score.p, score.low) == (None, "seeds failed", None, None)
    assert (score.wants_seeds, high.verdict) == (False, "better")
    against = scores(broken, BASE, looks=looks)[1]
    assert (against.verdict, against.reason) == (None, "base failed")
    assert (
        scores(BASE, row("b", [12, 12.1, "failed", "diverged"], each=OURS))[1].verdict == "unstable"
    )


@pytest.mark.parametrize("format", ["text", "markdown"])
@pytest.mark.parametrize("details", [True, False])
def test_a_table_with_failed_seeds_says_how_to_go_on(format, details):
    result = table(BASE, row("broken", [12, 12.1, "failed"], each=OURS))
    assert "run the study again" in render(result, format, 300, details)


def test_latex_tells_its_author_of_failed_seeds_and_not_its_readers(capsys):
    print_sheet(sheet_of(table(BASE, row("broken", [12, 12.1, "failed"], each=OURS))), "latex")
    latex, told = capsys.readouterr()
    assert "run the study again" in told and "run the study again" not in latex
    assert "2 of 3, 1 failed" in latex


@pytest.mark.parametrize("seeds", [3, 10])
@pytest.mark.parametrize("order", [1, -1])
def test_a_variant_that_ignores_its_seed_is_not_found_to_differ(seeds, order):
    found = [
        scores(*[row("a", values[1:]), row("b", [values[0]] * seeds)][::order])[1].verdict
        for values in np.random.default_rng(0).normal(size=(300, seeds + 1))
    ]
    assert found.count("inconclusive") >= 0.95 * len(found)


def test_identical_seeds_count_as_one_run_and_the_table_says_so():
    few, many = (table(BASE, row("stuck", [5.0] * seeds)) for seeds in (2, 20))
    score = few.rows[1].scores["score"]
    assert (score.verdict, score.identical_seeds) == ("worse", True)
    assert score.p == many.rows[1].scores["score"].p
    assert "Every seed of 'stuck' gave the same score" in render(few, "text", 200, False)


def test_identical_seeds_say_nothing_about_the_noise_of_other_variants():
    stuck = [row(str(n), [n] * 3) for n in range(3)]
    assert scores(BASE, HIGH, *stuck)[1].se == scores(BASE, HIGH)[1].se
