import numpy as np
import pytest

from ablations.analysis.claims import difference_text, judge_claims
from ablations.results import StudyResults
from ablations.study.schema import Claim
from tests.ablations.analysis.made_up import COUNTED, row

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


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((0.2442, -0.08089, 0.5757), "+0.24 [-0.08, +0.58]"),
        ((31680.4, 18790.2, 44570.6), "+31680 [+18790, +44571]"),
        ((2e-9, 1e-9, 3e-9), "+2e-09 [+1e-09, +3e-09]"),
        ((1.0, 1.0, 1.0), "+1 [+1, +1]"),
        ((1.0, -np.inf, np.inf), "+1 [-inf, +inf]"),
    ],
)
def test_evidence_is_rounded_to_its_interval(numbers, text):
    assert difference_text(*numbers) == text
