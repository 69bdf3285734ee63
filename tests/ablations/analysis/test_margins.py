import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ablations
from ablations.records.margins import Margin
from tests.ablations.analysis.made_up import PERPLEXITY, render, row, scores, table
from tests.in_process import call
from tests.support import table_json

NEAR = np.array([0, 0.001, -0.001])


@pytest.mark.parametrize(
    ("given", "written"), [(0.5, 0.5), ("1e-3", 0.001), ("2%", "2%"), (" 2.50 % ", "2.5%")]
)
def test_a_margin_is_a_number_or_a_percentage(given, written):
    assert Margin.parse(given).written == written


@pytest.mark.parametrize("given", [0, -1, "0%", "%", "2%%", "nan", "inf%", True, None, "two"])
def test_anything_else_is_refused(given):
    with pytest.raises(ValueError, match="a number above 0, or a percentage"):
        Margin.parse(given)


@pytest.mark.parametrize("level", [4, 400])
def test_a_relative_margin_on_a_logarithm_is_a_ratio(level):
    base, other = level * np.array([[1, 1.01, 0.99, 1], [1.02, 1, 1.01, 0.99]])
    rows = row("base", base, "perplexity"), row("b", other, "perplexity")
    score = scores(*rows, metric=PERPLEXITY, margins={"perplexity": "2%"})[1]
    gap = np.log(other).mean() - np.log(base).mean()
    assert score.p_equivalent == pytest.approx(
        stats.t.cdf((gap - math.log(1.02)) / score.se, score.df)
    )


def test_a_relative_margin_is_of_the_size_of_each_comparisons_own_baseline():
    rows = row("base", NEAR - 10), row("all", NEAR - 50), row("without", NEAR - 49, against="all")
    assert [x.margin for x in scores(*rows, margins={"score": "5%"})] == [None, 0.5, 2.5]


@pytest.mark.parametrize(("published", "agreement"), [(5.09, "agrees"), (5.1, "disagrees")])
def test_a_published_difference_is_relative_to_the_published_baseline(published, agreement):
    base = row("base", 100 + NEAR, paper={"score": 5})
    other = row("b", 100 + 2 * NEAR, paper={"score": published})
    assert scores(base, other, margins={"score": "2%"})[1].agreement == agreement


@pytest.mark.parametrize(
    ("format", "said"), [("text", "margin 2%"), ("latex", r"within 2\% score"), ("json", "0.02,")]
)
def test_a_table_prints_the_margin_as_it_was_given(format, said):
    result = table(row("base", 50 + NEAR), row("b", 50 + 2 * NEAR), margins={"score": "2%"})
    assert said in render(result, format)


def test_a_study_keeps_its_relative_margin_in_the_store_and_the_methods(toy):
    study = toy(base={"toy.a": 50}, variants={"near": {"toy.a": 50.1}}, margin={"points": "20%"})
    call("run", study)
    found = table_json("table", "toy")
    baseline = found["rows"][0]["metrics"]["points"]["mean"]
    assert found["metrics"]["points"]["margin"] == pytest.approx(0.2 * baseline)
    assert found["metrics"]["points"]["relative_margin"] == 0.2
    assert "a margin of 20% of the baseline's" in " ".join(call("methods", study).stdout.split())
    assert "percentage such as 2%" in call("run", toy(margin={"points": "%"}), code=2).stderr


def test_compare_takes_a_relative_margin(tmp_path):
    frame = pd.DataFrame({"by": list("aaabbb"), "loss": [*(50 + NEAR), *(50 + 2 * NEAR)]})
    frame.to_csv(tmp_path / "runs.csv", index=False)
    flags = "compare", tmp_path / "runs.csv", "--by", "by", "--metric", "loss", "--margin"
    for found in (
        table_json(*flags, "2%"),
        table_json(*flags, "loss=2%"),
        ablations.compare(frame, "by", "loss", margin="2%").to_dict(),
    ):
        score = found["rows"][1]["metrics"]["loss"]
        assert (score["verdict"], score["margin"]) == ("equivalent", pytest.approx(1))
