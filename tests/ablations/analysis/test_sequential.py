import numpy as np
import pytest
from scipy import stats

from ablations.analysis.across import across
from ablations.analysis.holm import holm
from ablations.analysis.scores import JudgedScore
from ablations.analysis.sequential import looks_between, share_of
from benchmarks import false_findings
from tests.ablations.analysis.made_up import COUNTED, row, scores

LOOKS = [3, 5, 8]


def test_the_looks_and_their_shares():
    assert looks_between(3, 20) == [3, 5, 8, 13, 20]
    assert looks_between(5, 9) == [5, 8, 9]
    assert looks_between(4, 4) == [4]
    assert [share_of(look, LOOKS) for look in LOOKS] == [3 / 16, 5 / 16, 8 / 16]


def test_p_is_the_least_over_the_looks_and_then_corrected():
    values = np.random.default_rng(0).normal([[0], [1], [2]], size=(3, 8))
    found = scores(*(row(str(i), x) for i, x in enumerate(values)), looks=LOOKS)[1:]
    raw = []
    for n in LOOKS:
        fixed = scores(*(row(str(i), x[:n]) for i, x in enumerate(values)))[1:]
        raw.append([2 * stats.t.sf(abs(x.delta) / x.se, x.df) / (n / 16) for x in fixed])
    assert [x.p for x in found] == pytest.approx(holm(np.min(raw, axis=0)))


def test_an_early_verdict_falls_if_later_seeds_turn_the_difference():
    base, turned = [0, 0.1, -0.1, 0, 0.1], [5, 5.1, 4.9, -9, -9]
    found = scores(row("base", base), row("turned", turned), looks=LOOKS)[1]
    assert (found.verdict, found.look) == ("inconclusive", 5)
    assert found.low <= found.delta < 0 < found.high


def test_a_look_sees_its_own_seeds_and_no_others():
    base = row("base", [0, 0.1, -0.1, 0.2, 0])
    alone = scores(row("base", [0, 0.1, -0.1]), row("x", [1, 1.2, 0.9]), looks=LOOKS)[1]
    for later in (["pending", 50], [50, "failed"], []):
        assert scores(base, row("x", [1, 1.2, 0.9, *later]), looks=LOOKS)[1].p == alone.p
    gap = scores(base, row("x", [1, "running", 0.9, 1, 1]), looks=LOOKS)[1]
    assert (gap.verdict, gap.reason) == (None, "seeds unfinished")


def test_a_row_that_the_test_set_cannot_settle_is_given_up_at_the_second_look():
    generator = np.random.default_rng(0)
    lean = generator.normal(0, 10, 100)
    quiet = generator.normal(0, 0.1, (2, 5, 100))

    def judged(seeds):
        rows = row("base", quiet[0, :seeds]), row("x", quiet[1, :seeds] + lean - lean.mean() + 0.5)
        return scores(*rows, metric=COUNTED, looks=LOOKS, margins={"score": 1})[1]

    assert judged(3).wants_seeds
    assert (judged(5).verdict, judged(5).wants_seeds) == ("inconclusive", False)
    assert judged(5).obstacle == "test set too small"


def test_simulated_sequential_tests_keep_their_error_rates_and_resolve_table_3():
    effects = false_findings.SentenceEffects(np.random.default_rng(0))
    shares = false_findings.measure_sequential(false_findings.SEEDS, 20, effects)
    assert max(shares["false findings"], shares["false equivalent"]) <= 0.05
    assert shares["coverage"] >= 0.99
    settled, runs = false_findings.measure_table3(3000, 10, effects)
    assert settled >= 17
    assert runs <= 260


@pytest.mark.parametrize(
    "verdicts, expected",
    [
        (["better", "better"], "holds"),
        (["equivalent", "equivalent"], "holds"),
        (["better", "inconclusive", "worse"], "flips"),
        (["better", "equivalent"], "open"),
        (["inconclusive", "inconclusive"], "open"),
        (["unstable", "unstable"], "open"),
        (["worse", None], "open"),
    ],
)
def test_across(verdicts, expected):
    assert across([x and JudgedScore(verdict=x) for x in verdicts]) == expected
