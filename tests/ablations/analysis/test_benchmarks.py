import numpy as np

from ablations.analysis.table import build_table
from ablations.records.results import StudyResults
from benchmarks import false_findings, real_seeds, verdict_kinds
from tests.ablations.analysis.made_up import COUNTED, row


def test_simulated_tables_rarely_find_what_is_not_there():
    effects = false_findings.SentenceEffects(np.random.default_rng(0))
    shares = false_findings.measure(false_findings.SENTENCE, 3, 400, effects)
    assert shares["false findings"] <= 0.05
    assert shares["coverage"] >= 1 - 0.05 / 15
    assert shares["finds 2"] > 0.45


def test_groupings_of_like_seeds_rarely_differ():
    values = np.random.default_rng(0).normal(size=(18, 50))
    results = StudyResults("seeds", None, [COUNTED], [row("all", values)])
    found = real_seeds.tables_with_a_finding(results, 100)
    assert list(found) == ["score"]
    assert found["score"] <= 5


def test_each_kind_of_verdict_can_be_simulated_and_finds_a_large_gain():
    for case in verdict_kinds.made_up_cases():
        results = case.make(np.random.default_rng(0), 2.4 * case.gain)
        assert case.read(build_table(results))[-1] == "better", case
