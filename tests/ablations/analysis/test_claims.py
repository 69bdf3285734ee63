import re

import numpy as np
import pytest
from scipy import stats

from ablations.analysis.claims import judge_claims
from ablations.analysis.table import build_table
from ablations.records.results import StudyResults
from ablations.study.schema import Claim
from tests.ablations.analysis.made_up import COUNTED, SCORE, render, row

WORDS = np.arange(400.0)[:, None]


def verdict(*tests, **keys):
    generator = np.random.default_rng(0)
    shifts = {
        "base": 0,
        "up": 3,
        "same": 0,
        "a little up": 0.3,
        "long up": np.where(WORDS[:, 0] > 199, 3, -3),
    }
    each = {"counts": {"source_words": WORDS}}
    rows = [
        row(name, generator.normal(20, 0.3, (4, 400)) + x, each=each) for name, x in shifts.items()
    ]
    results = StudyResults("s", "valid", [COUNTED], rows, margins={"score": 1.0})
    claim = Claim(says="", tests=[{"metric": "score"} | test for test in tests], **keys)
    return judge_claims([claim], {None: results}, {"m:no": (False, "")})[0].verdict


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ({"row": "up", "expect": "better"}, "supported"),
        ({"row": "base", "against": "up", "expect": "worse"}, "supported"),
        ({"row": "up", "expect": "equivalent"}, "contradicted"),
        ({"row": "up", "expect": "not worse"}, "supported"),
        ({"row": "same", "expect": "better"}, "contradicted"),
        ({"row": "same", "expect": "equivalent"}, "supported"),
        ({"row": "a little up", "expect": "equivalent"}, "supported"),
        ({"row": "long up", "expect": "better", "longer_than": 199}, "supported"),
        ({"row": "long up", "expect": "better", "longer_than": 999}, "inconclusive"),
    ],
)
def test_a_test_reads_the_tables_verdict(test, expected):
    assert verdict(test) == expected


def test_a_claim_needs_all_its_parts():
    holds, open_ = (
        {"row": "up", "expect": "better"},
        {"row": "up", "expect": "better", "longer_than": 999},
    )
    assert verdict(holds, open_) == "inconclusive"
    assert verdict(holds, open_, computed="m:no") == "contradicted"


def test_evidence_prints_the_difference_as_the_table_does():
    generator = np.random.default_rng(0)
    rows = [
        row(name, generator.normal(20, spread, (3, 400)))
        for name, spread in {"base": 3, "calm": 3, "wild": 60}.items()
    ]
    results = StudyResults("s", "valid", [COUNTED], rows)
    claim = Claim(says="", tests=[{"metric": "score", "row": "wild", "expect": "better"}])
    (evidence,) = judge_claims([claim], {None: results}, {})[0].evidence
    delta, interval = re.search(r": (\S+) (\[.+\]), ", evidence.finding).groups()
    assert f"| {delta} | {interval} |" in render(build_table(results), "markdown")


@pytest.mark.parametrize(
    ("shift", "expected"), [(0.9, "supported"), (-0.6, "inconclusive"), (-3, "contradicted")]
)
def test_not_worse_is_one_sided_against_the_margin(shift, expected):
    noise = np.array([-0.6, 0, 0.6, 0.3, -0.3]) * 1.5
    results = StudyResults(
        "s", "valid", [SCORE], [row("base", noise), row("b", noise + shift)], margins={"score": 1.0}
    )
    claim = Claim(says="", tests={"metric": "score", "row": "b", "expect": "not worse"})
    assert judge_claims([claim], {None: results}, {})[0].verdict == expected
    score = build_table(results).rows[1].scores["score"]
    assert score.p_not_worse == pytest.approx(stats.t.sf((shift + 1) / score.se, score.df))
    assert score.verdict == "inconclusive" or shift == -3


def support(other, expect, paper=({}, {}), **more):
    base = row("base", [10, 10.3, 9.7, 10], paper=paper[0])
    rows = [base, row("b", other, paper=paper[1], **more)]
    results = StudyResults("s", "valid", [SCORE], rows, margins={"score": 1.0})
    claim = Claim(says="", tests={"metric": "score", "row": "b", "expect": expect})
    return judge_claims([claim], {None: results}, {})[0].verdict


@pytest.mark.parametrize(("published", "expected"), [(24.6, "inconclusive"), (22, "contradicted")])
def test_equivalent_refutes_no_published_difference_that_the_interval_holds(published, expected):
    paper = {"score": 25}, {"score": published}
    assert support([9.8, 10.1, 9.5, 9.8], "worse", paper) == expected


@pytest.mark.parametrize("expect", ["better", "worse", "equivalent", "not worse"])
def test_a_claim_on_a_variant_with_failed_seeds_is_inconclusive(expect):
    assert support([20, 20.1, 19.9, "failed"], expect, each={"folder": "runs/x"}) == "inconclusive"
