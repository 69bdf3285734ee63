import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from ablations.analysis.predictions import (
    PREDICTED,
    PREDICTION_METRICS,
    score_predictions,
    weighted_scores,
)
from lightning_modules.errors import InputError

REFERENCES = {
    "accuracy": lambda x: metrics.accuracy_score(x.label, x.prediction),
    "f1": lambda x: metrics.f1_score(x.label, x.prediction),
    "f1_macro": lambda x: metrics.f1_score(x.label, x.prediction, average="macro"),
    "matthews_corrcoef": lambda x: metrics.matthews_corrcoef(x.label, x.prediction),
    "roc_auc": lambda x: metrics.roc_auc_score(x.label, x.score),
    "pearson": lambda x: stats.pearsonr(x.label, x.prediction).statistic,
    "spearman": lambda x: stats.spearmanr(x.label, x.prediction).statistic,
}


def predictions(classes=2, size=60, seed=0):
    rng = np.random.default_rng(seed)
    label = np.random.default_rng(99).integers(classes, size=size)
    prediction = np.where(rng.random(size) < 0.6, label, rng.integers(classes, size=size))
    score = (label + rng.normal(size=size)).round(1)  # with ties
    return pd.DataFrame({"label": label, "prediction": prediction, "score": score})


@pytest.mark.parametrize("name", PREDICTION_METRICS)
def test_scores_and_resamples_equal_the_reference(name):
    frame = predictions(2 if name in ("f1", "roc_auc") else 25)
    scores, counts = score_predictions(frame, [name])
    assert scores[name] == pytest.approx(REFERENCES[name](frame))
    drawn = np.random.default_rng(1).integers(60, size=(4, 60))
    times = np.array([np.bincount(x, minlength=60) for x in drawn], dtype=float)
    expected = [REFERENCES[name](frame.iloc[x]) for x in drawn]
    assert weighted_scores(name, counts[PREDICTED + name], times) == pytest.approx(expected)


def test_order_and_spelling_change_nothing():
    frame = predictions().assign(example=range(60), group=np.arange(60) // 7)
    other = frame.assign(label=frame.label == 1, prediction=frame.prediction * 1.0).iloc[::-1]
    (ours, counts), (theirs, other_counts) = (
        score_predictions(x, ["f1", "roc_auc"]) for x in (frame, other)
    )
    assert ours == theirs
    np.testing.assert_equal(counts, other_counts)


@pytest.mark.parametrize(
    ("changes", "name", "message"),
    [
        ({"prediction": 0.3}, "accuracy", "A probability belongs"),
        ({"prediction": "cat"}, "accuracy", "name their classes differently"),
        ({"prediction": 2}, "f1", "Use f1_macro"),
        ({"example": 1}, "f1", "more than one prediction"),
        ({"label": None}, "f1", "prediction 1 has no label"),
        ({"label": range(60)}, "roc_auc", "labels 0 and 1"),
        ({"prediction": "cat"}, "pearson", "one number for each prediction"),
    ],
)
def test_ambiguous_predictions_are_refused(changes, name, message):
    with pytest.raises(InputError, match=message):
        score_predictions(predictions().assign(**changes), [name])
