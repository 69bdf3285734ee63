import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ablations.analysis.holm import holm, holm_levels
from ablations.report.formats.page import render_page
from ablations.report.sheets import sheet_of
from tests.ablations.analysis.made_up import PERPLEXITY, SCORE, render, row, scores, table

NEAR = np.array([0, 0.01, -0.01])


def test_each_comparison_gets_the_level_at_which_holm_tested_it():
    assert holm_levels([0.5, 0.001, 0.03, 0.011, 0.04]) == pytest.approx(
        [0.05 / 3, 0.05 / 5, 0.05 / 3, 0.05 / 4, 0.05 / 3]
    )


@given(st.lists(st.integers(0, 60).map(lambda n: n / 997), max_size=8))
@settings(derandomize=True)
def test_a_p_is_below_its_level_exactly_if_it_is_significant(p):
    assert [x < level for x, level in zip(p, holm_levels(p), strict=True)] == [
        x < 0.05 for x in holm(p)
    ]


@pytest.mark.parametrize("looks", [(), (3, 5, 8)])
@pytest.mark.parametrize("metric", [SCORE, PERPLEXITY], ids=lambda metric: metric.name)
def test_an_interval_excludes_zero_exactly_when_the_verdict_is_better_or_worse(metric, looks):
    generator, seen = np.random.default_rng(0), set()
    for _ in range(60):
        # Heavy tails, so that wild and late seeds contradict the earlier ones.
        values = np.exp(0.03 * (generator.standard_t(2, (6, 8)) + generator.normal(0, 4, (6, 1))))
        counts = [8, *generator.choice([3, 5, 8], 5)]
        rows = [row(str(i), values[i, :n], metric.name) for i, n in enumerate(counts)]
        for x in scores(*rows, metric=metric, looks=looks, margins={metric.name: "20%"})[1:]:
            seen.add(x.verdict)
            rises, falls = ("better", "worse")[:: 1 if metric.goal == "max" else -1]
            assert (x.low > 0, x.high < 0) == (x.verdict == rises, x.verdict == falls)
            assert (x.p < 0.05) == (x.verdict in (rises, falls))
            assert x.low <= x.delta <= x.high
            assert x.confidence >= 0.95
            assert not x.within_margin or abs(x.delta) < x.margin
    assert seen == {"better", "worse", "equivalent", "inconclusive"}


def test_a_small_significant_difference_is_within_the_margin_in_every_format():
    rows = row("base", 10 + NEAR), row("small", 9.8 + NEAR), row("large", 7 + NEAR)
    result = table(*rows, margins={"score": 1})
    cells = [x["metrics"]["score"] for x in json.loads(render(result, "json"))["rows"][1:]]
    assert [(x["verdict"], x["within_margin"]) for x in cells] == [
        ("worse", True),
        ("worse", False),
    ]
    for details in (True, False):
        for format in ("text", "markdown"):
            assert render(result, format, 100, details).count("worse, within the margin") == 1
        latex = render(result, "latex", 100, details)
        assert re.search(r"small & .*\^\{\*=\}", latex) and re.search(r"large & .*\^\{\*\}", latex)
        assert "worse, within the margin of 1 score" in latex
    assert "worse,True" in render(result, "csv")
    assert render_page(sheet_of(result), False).count('"worse">worse, within the margin<') == 2
