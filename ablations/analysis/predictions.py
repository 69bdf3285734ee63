"""Metrics of labels and predictions, on a test set and on its resamples."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from ablations.records.results import EXAMPLE_IDS, GROUPS, Counts
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from pandas import DataFrame

PREDICTED = "predictions."
"""With a metric's name, the key of its [examples, 2] labels and predictions in a run's counts."""


def score_predictions(
    frame: "DataFrame", names: Iterable[str]
) -> tuple[dict[str, float], dict[str, Counts]]:
    """The named PREDICTION_METRICS, and counts to keep with the run, all under their keys.

    The analysis resamples those counts by itself, whatever the Metric's `from_counts` is. `frame`
    has `label` and `prediction`, and may have `score` (which `roc_auc` needs), `example` and
    `group`. With `example`, the order of its rows does not matter. `f1` is that of the class 1 or
    true. An undefined score is NaN. An InputError gives the cause, and the caller adds the place.
    """
    frame = _checked(frame)
    labels = _as_text(frame["label"])
    ids = labels
    if "example" in frame:
        examples = _as_text(frame["example"])
        order = np.argsort(examples, kind="stable")
        frame, ids = (
            frame.iloc[order],
            np.strings.add(np.strings.add(examples, "\n"), labels)[order],
        )
    counts = {EXAMPLE_IDS: np.array([[zlib.crc32(x.encode())] for x in ids], dtype=np.float64)}
    if "group" in frame:
        counts[GROUPS] = frame["group"].factorize()[0].astype(np.float64)[:, None]
    scores = {}
    for name in names:
        read, score = _METRICS[name]
        counts[PREDICTED + name] = pairs = np.column_stack(read(frame, name)).astype(np.float64)
        defined = np.isfinite(pairs).all()
        with np.errstate(all="ignore"):
            scores[name] = float(score(pairs, np.ones((1, len(pairs))))[0]) if defined else np.nan
    return scores, counts


def weighted_scores(name: str, pairs: Counts, times: Counts) -> Counts:
    """The metric on each resample. `times` is how often it holds each example: [resamples, N]."""
    return _METRICS[name][1](pairs, times)


def _checked(frame: "DataFrame") -> "DataFrame":
    if lacking := [name for name in ("label", "prediction") if name not in frame]:
        found = ", ".join(map(str, frame.columns))
        raise InputError(f"the predictions have no column '{lacking[0]}', only: {found}.")
    if frame.empty:
        raise InputError("there are no predictions.")
    for name in ("label", "example", "group"):
        if name in frame and (empty := frame[name].isna().to_numpy()).any():
            raise InputError(f"prediction {empty.argmax() + 1} has no {name}.")
    if "example" in frame and len(twice := frame["example"][frame["example"].duplicated()]):
        raise InputError(f"the example '{twice.iloc[0]}' has more than one prediction.")
    return frame


def _as_text(column: Any) -> NDArray[np.str_]:
    """1, 1.0, "1" and true are one value, since programs differ in how they write it."""

    def spelled(value: Any) -> str:
        text = str(value).strip()
        text = {"true": "1", "false": "0"}.get(text.lower(), text)
        return text.removesuffix(".0") if _is_number(text) else text

    codes, values = column.factorize(use_na_sentinel=False)
    return np.asarray(np.array([spelled(value) for value in values])[codes])


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _numbers(frame: "DataFrame", column: str, name: str) -> Counts:
    if column not in frame:
        raise InputError(f"{name} needs a column '{column}' in the predictions.")
    try:
        return np.asarray(frame[column].astype(np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} needs one number for each {column}: {error}.") from error


def _classes(frame: "DataFrame", name: str) -> tuple[NDArray[Any], NDArray[Any]]:
    if (empty := frame["prediction"].isna()).any():
        raise InputError(f"{name} needs a prediction for each example; {empty.sum()} have none.")
    labels, predictions = _as_text(frame["label"]), _as_text(frame["prediction"])
    known = set(labels.tolist())
    others = sorted(set(predictions.tolist()) - known)
    if fractions := [x for x in others if _is_number(x) and not float(x).is_integer()]:
        raise InputError(
            f"{name} needs classes, but a prediction is {fractions[0]}. "
            "A probability belongs in the column 'score'."
        )
    if known.isdisjoint(predictions) and _is_number(labels[0]) != _is_number(others[0]):
        raise InputError(
            f"labels such as '{labels[0]}' and predictions such as '{others[0]}' name their "
            "classes differently."
        )
    classes, codes = np.unique(np.concatenate([labels, predictions]), return_inverse=True)
    if name == "f1":
        if not set(classes) <= {"0", "1"} and not set(classes) <= {"-1", "1"}:
            raise InputError(
                f"f1 needs the classes 0 and 1, not {', '.join(classes[:5])}. Use f1_macro."
            )
        return labels == "1", predictions == "1"
    return codes[: len(labels)], codes[len(labels) :]


def _scored_classes(frame: "DataFrame", name: str) -> tuple[NDArray[Any], Counts]:
    labels = _as_text(frame["label"])
    classes = np.unique(labels).tolist()
    if len(classes) > 2 or not all(map(_is_number, classes)):
        raise InputError(f"{name} needs the labels 0 and 1, not {', '.join(classes[:5])}.")
    return labels == max(classes, key=float), _numbers(frame, "score", name)


def _values(frame: "DataFrame", name: str) -> tuple[Counts, Counts]:
    return _numbers(frame, "label", name), _numbers(frame, "prediction", name)


def _totals(times: Counts, codes: NDArray[Any], size: int, weights: Any = 1.0) -> Counts:
    """How much of each code a resample holds: [resamples, size]."""
    places = codes.astype(np.intp)
    return np.array([np.bincount(places, row * weights, size) for row in times], dtype=np.float64)


def _confusion(pairs: Counts, times: Counts) -> tuple[Counts, Counts, Counts]:
    """For each class, how many are right, how many have the label, and how many the prediction."""
    labels, predictions = pairs.T
    totals = partial(_totals, times, size=max(2, int(pairs.max()) + 1))
    return totals(labels, weights=labels == predictions), totals(labels), totals(predictions)


def _accuracy(pairs: Counts, times: Counts) -> Counts:
    return np.asarray(times @ (pairs[:, 0] == pairs[:, 1]) / times.sum(1))


def _f1(pairs: Counts, times: Counts) -> Counts:
    return np.asarray(2 * (times @ pairs.prod(1)) / np.maximum(times @ pairs.sum(1), 1))


def _f1_macro(pairs: Counts, times: Counts) -> Counts:
    right, labelled, predicted = _confusion(pairs, times)
    seen = labelled + predicted
    return np.asarray((2 * right / np.maximum(seen, 1)).sum(1) / (seen > 0).sum(1))


def _matthews(pairs: Counts, times: Counts) -> Counts:
    right, labelled, predicted = _confusion(pairs, times)
    n = labelled.sum(1)
    spread = np.sqrt((n**2 - (labelled**2).sum(1)) * (n**2 - (predicted**2).sum(1)))
    return np.asarray((n * right.sum(1) - (labelled * predicted).sum(1)) / np.maximum(spread, 1))


def _ranks(values: Counts, times: Counts) -> Counts:
    """Each example's rank in each resample, less a half. Ties share their mean rank."""
    distinct, codes = np.unique(values, return_inverse=True)
    tied = _totals(times, codes, len(distinct))
    return np.asarray(np.take(tied.cumsum(1) - tied / 2, codes, axis=1))


def _roc_auc(pairs: Counts, times: Counts) -> Counts:
    """Mann and Whitney's U, as a share of all pairs of a positive and a negative example."""
    positive, negative = times @ pairs[:, 0], times @ (1 - pairs[:, 0])
    ranks = (times * _ranks(pairs[:, 1], times)) @ pairs[:, 0]
    return np.asarray((ranks - positive**2 / 2) / (positive * negative))


def _correlation(x: Counts, y: Counts, times: Counts) -> Counts:
    """`x` and `y` are near their means already, so that the sums of squares lose no digits."""
    n, by_x, by_y = times.sum(1), times * x, times * y
    sum_x, sum_y = by_x.sum(1), by_y.sum(1)
    spread = (np.vecdot(by_x, x) - sum_x**2 / n) * (np.vecdot(by_y, y) - sum_y**2 / n)
    return np.asarray((np.vecdot(by_x, y) - sum_x * sum_y / n) / np.sqrt(spread))


def _pearson(pairs: Counts, times: Counts) -> Counts:
    x, y = (values - np.median(values) for values in pairs.T)
    return _correlation(x, y, times)


def _spearman(pairs: Counts, times: Counts) -> Counts:
    x, y = (_ranks(values, times) - times.sum(1, keepdims=True) / 2 for values in pairs.T)
    return _correlation(x, y, times)


_METRICS: Mapping[str, tuple[Callable[..., Any], Callable[[Counts, Counts], Counts]]] = {
    "accuracy": (_classes, _accuracy),
    "f1": (_classes, _f1),
    "f1_macro": (_classes, _f1_macro),
    "matthews_corrcoef": (_classes, _matthews),
    "roc_auc": (_scored_classes, _roc_auc),
    "pearson": (_values, _pearson),
    "spearman": (_values, _spearman),
}
PREDICTION_METRICS: Mapping[str, Literal["min", "max"]] = dict.fromkeys(_METRICS, "max")
"""Each name, with its goal."""
