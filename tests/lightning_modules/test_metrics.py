import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU, CHRF

from lightning_modules.metrics import TextScorer, bleu, chrf, perplexity

# Few words and short lines, so that some orders of n-gram have no match or don't occur.
sentences = st.lists(st.sampled_from(["a", "der", "Hund", "läuft,", "x-y", "犬"]), max_size=7).map(
    " ".join
)
corpora = st.lists(st.tuples(sentences, sentences), min_size=1, max_size=5)


@settings(deadline=None, max_examples=300)
@given(corpora, st.sampled_from(["13a", "none", "char", "zh"]))
def test_scores_equal_sacrebleus(pairs, tokenize):
    outputs, references = map(list, zip(*pairs, strict=True))
    counts = TextScorer(references, tokenize).count(outputs)
    expected = BLEU(tokenize=tokenize).corpus_score(outputs, [references]).score
    assert bleu(counts["bleu"].sum(axis=0)) == pytest.approx(expected, abs=1e-9)
    expected = CHRF().corpus_score(outputs, [references]).score
    assert chrf(counts["chrf"].sum(axis=0)) == pytest.approx(expected, abs=1e-9)


def test_a_batch_of_resamples_scores_as_each_corpus_would():
    references = np.array(["ein Hund läuft über die Wiese .", "zwei Kinder spielen im Sand", "ja"])
    outputs = np.array(["ein Hund läuft über das Gras .", "zwei Kinder spielen im Sand .", ""])
    draws = np.array([[0, 0, 1], [1, 2, 2], [2, 2, 2]])
    counts = TextScorer(references.tolist()).count(outputs.tolist())
    for name, ours, theirs in (("bleu", bleu, BLEU()), ("chrf", chrf, CHRF())):
        expected = [
            theirs.corpus_score(outputs[draw].tolist(), [references[draw].tolist()]).score
            for draw in draws
        ]
        assert ours(counts[name][draws].sum(axis=1)) == pytest.approx(expected)


def test_signatures_are_sacrebleus():
    theirs = {"bleu": BLEU(tokenize="intl"), "chrf": CHRF()}
    for metric in theirs.values():
        metric.corpus_score(["a"], [["a"]])
    expected = {name: str(metric.get_signature()) for name, metric in theirs.items()}
    assert TextScorer(["a"], "intl").signatures() == expected


def test_a_uniform_guess_has_the_vocabulary_as_its_perplexity():
    assert perplexity(np.array([7 * math.log(50), 7])) == pytest.approx(50)
