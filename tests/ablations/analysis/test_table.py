import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from ablations.analysis.lengths import FEWEST_SENTENCES, length_bins, membership
from ablations.analysis.published import rank_interval
from ablations.records.results import Metric, RowResult
from lightning_modules.metrics import TextScorer, bleu
from tests.ablations.analysis.made_up import COUNTED, PERPLEXITY, row, scores, table

NEAR = np.array([0, 0.1, -0.1])


def test_flags_for_size_and_compute():
    result = table(
        row("base", NEAR, parameters=100, flops=1e9),
        row("alike", NEAR, parameters=105, flops=0.95e9),
        row("unlike", NEAR, parameters=50, flops=3e9),
    )
    assert [[flag.message for flag in r.flags] for r in result.rows] == [
        [],
        [],
        ["0.50× the baseline's parameters", "3.00× the baseline's compute"],
    ]


def test_a_run_no_better_than_word_frequencies_is_flagged():
    each = {"trivial": {"perplexity": 200}}
    rows = (
        row("base", [20, 21, 22], "perplexity", each),
        row("b", [20, 210, 25], "perplexity", each),
    )
    result = table(*rows, metric=PERPLEXITY, warnings=["First."])
    assert not result.rows[0].flags
    assert "1 of 3 runs learned nothing" in result.rows[1].flags[0].message
    assert result.warnings[0] == "First."
    assert "'b' learned nothing" in result.warnings[1]


def test_another_tokenizer_withholds_the_verdict_on_perplexity_alone():
    def rows(metric):
        return (
            row("base", NEAR + 20, metric, {"tokenizer": "8k"}),
            row("b", NEAR + 5, metric, {"tokenizer": "1k"}),
        )

    result = table(*rows("perplexity"), metric=PERPLEXITY)
    score = result.rows[1].scores["perplexity"]
    assert (score.mean, score.delta, score.verdict) == (5, None, None)
    assert "different tokenizers" in result.warnings[0]
    assert scores(*rows("score"))[1].verdict == "worse"


@pytest.mark.parametrize(("empty", "is_said"), [(1, False), (10, True)])
def test_many_empty_outputs_are_warned_of(empty, is_said):
    references = ["a dog runs in the park"] * 45 + [""] * 5
    counts = TextScorer(references).count([""] * empty + references[empty:])
    metric = Metric("bleu", "BLEU", "max", from_counts=bleu)
    result = table(row("base", NEAR, "bleu", {"counts": lambda: counts}), metric=metric)
    assert [x.startswith("Up to 20% of a run's") for x in result.warnings] == [True] * is_said


def test_mixed_environments_are_named():
    result = table(
        row("base", NEAR, each={"environment": {"torch": "2.1", "threads": "1"}}),
        row("b", NEAR, each={"environment": {"torch": "2.2", "threads": "1"}}),
    )
    assert result.warnings == ("The runs differ in torch: 2.1 in 'base'; 2.2 in 'b'.",)


@pytest.mark.parametrize(("size", "more"), [(50, {}), (40, {"sentences": "as many, but others"})])
def test_a_row_on_other_sentences_gets_no_verdict_and_disturbs_no_other(size, more):
    generator = np.random.default_rng(0)
    base, alike = (row(name, generator.normal(size=(3, 40))) for name in ("base", "alike"))
    other = row("other", generator.normal(9, size=(3, size)), **more)
    found = scores(base, alike, other, metric=COUNTED)
    assert (found[2].delta, found[2].verdict, found[2].reason) == (None, None, "other sentences")
    assert found[1] == scores(base, alike, metric=COUNTED)[1]


@pytest.mark.parametrize("order", [1, -1])
def test_a_row_without_counts_leaves_seeds_alone_and_says_so(order):
    rows = [row("a", NEAR), row("b", np.random.default_rng(0).normal(size=(3, 50)))][::order]
    result = table(*rows, metric=COUNTED)
    assert result.columns[0].examples is None
    assert "seeds alone" in result.warnings[0]
    assert result.rows[1].scores["score"] == scores(*rows)[1]


def test_directions_and_ranks_against_the_paper():
    ours, paper = [10, 12, 8, 10.01, 10.9, 14], [25.8, 26.0, 26.0, 25.7, 25.0, 25.8]
    spreads = [1, 1, 1, 1, 20, 1]
    rows = [
        row(str(i), ours[i] + spreads[i] * NEAR, paper={"score": paper[i]})
        for i in range(len(ours))
    ]
    result = table(*rows, RowResult("quoted", [], paper={"score": 1.0}), margins={"score": 1})
    agreements = [r.scores["score"].agreement for r in result.rows]
    assert agreements == [None, "agrees", "disagrees", "agrees", "unsettled", "disagrees", None]
    assert result.columns[0].rank_correlation == pytest.approx(stats.spearmanr(ours, paper)[0])


def test_scores_by_length_are_corpus_scores_of_each_group():
    words = np.repeat([3.0, 14, 38], 30)
    each = {"counts": {"source_words": words[:, None]}}
    result = table(row("base", [words, 2 * words, 3 * words], each=each), metric=COUNTED)
    assert [(b.label, b.sentences) for b in result.length_bins] == [
        ("3", 30),
        ("14", 30),
        ("38", 30),
    ]
    assert result.rows[0].by_length["score"] == pytest.approx((6, 28, 76))


@pytest.mark.parametrize("sentences", [1, 25, 1000])
def test_every_sentence_is_in_one_length_bin(sentences):
    words = np.random.default_rng(0).geometric(0.05, sentences) - 1.0
    bins = length_bins(words)
    assert (membership(words, bins).sum(axis=0) == 1).all()
    assert min(b.sentences for b in bins) >= min(sentences, FEWEST_SENTENCES)


def test_printing_a_table_imports_nothing_heavy():
    heavy = {"torch", "pandas", "matplotlib", "scipy.stats", "mlflow", "sacrebleu"}
    modules = "ablations.report.notebook, ablations.cli.app"
    code = f"import sys, {modules}; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("pearson", [0, 0.6, 0.9])
def test_the_rank_correlations_interval_covers_the_truth_with_twenty_rows(pearson):
    truth, generator = 6 / np.pi * np.arcsin(pearson / 2), np.random.default_rng(0)
    samples = generator.multivariate_normal([0, 0], [[1, pearson], [pearson, 1]], (600, 20))
    intervals = [rank_interval(stats.spearmanr(x)[0], 20) for x in samples]
    assert 0.93 < np.mean([low < truth < high for low, high in intervals]) < 0.98
    assert rank_interval(1.0, 20) is rank_interval(0.5, 3) is None


@pytest.mark.parametrize("other", [{"hardware": "B"}, {"threads": "8"}])
def test_a_cost_gets_no_verdict_across_hardware(other):
    ours = {"hardware": "A", "threads": "1", "torch": "2"}
    rows = [
        row(name, NEAR + time, each={"environment": ours | more})
        for name, time, more in [("base", 9, {}), ("b", 5, {"torch": "3"}), ("c", 5, other)]
    ]
    found = scores(*rows, metric=Metric("score", "seconds", "min", cost=True))
    assert [x.in_words for x in found] == ["", "better", "other hardware"]
    assert scores(*rows)[2].verdict == "worse"


def test_bleu_gets_no_verdict_across_its_tokenizers():
    rows = [
        row(name, NEAR + gain, each={"signatures": {"score": f"nrefs:1|tok:{how}"}})
        for name, gain, how in [("base", 0, "13a|2.5"), ("b", 9, "13a|2.6"), ("c", 9, "char|2.5")]
    ]
    assert [x.in_words for x in scores(*rows)] == ["", "better", "other tokenizer"]


def test_a_seed_that_finished_without_its_score_leaves_no_verdict():
    base, other = (row(x, NEAR + y, each={"folder": "runs/x"}) for x, y in [("base", 0), ("b", 9)])
    assert scores(base, other)[1].verdict == "better"
    lacking = replace(other, runs=[*other.runs, replace(other.runs[0], seed=99, metrics={})])
    assert scores(base, lacking)[1].in_words == "missing scores"
