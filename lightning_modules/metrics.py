"""Corpus scores as functions of summed per-sentence counts.

sacreBLEU does the counting. The functions here score arrays of shape [..., counts] at once, so
that a thousand resamples of a test set cost one call.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.float64]


def perplexity(counts: Counts) -> Counts:
    """Counts: negative log-likelihood, tokens."""
    return np.asarray(np.exp(counts[..., 0] / counts[..., 1]))


def bits_per_byte(counts: Counts) -> Counts:
    """Counts: negative log-likelihood, bytes."""
    return np.asarray(counts[..., 0] / np.log(2) / counts[..., 1])


def bleu(counts: Counts) -> Counts:
    """Counts: output length, reference length, four matches, four totals. `exp` smoothing."""
    length, reference_length = counts[..., 0], counts[..., 1]
    matches, totals = counts[..., 2:6], counts[..., 6:10]
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=-1))
    log_precision = np.log(smoothed / np.maximum(totals, 1)).mean(axis=-1)
    log_brevity = np.minimum(0, 1 - reference_length / np.maximum(length, 1))
    defined = matches.any(axis=-1) & totals.all(axis=-1)
    return np.where(defined, 100 * np.exp(log_precision + log_brevity), 0.0)


def chrf(counts: Counts) -> Counts:
    """Counts: n-grams in the output, in the reference and in both, for each of six orders."""
    output, reference, matches = counts[..., 0::3], counts[..., 1::3], counts[..., 2::3]
    orders = np.maximum(((output > 0) & (reference > 0)).sum(axis=-1), 1)
    precision = (matches / np.maximum(output, 1)).sum(axis=-1) / orders
    recall = (matches / np.maximum(reference, 1)).sum(axis=-1) / orders
    return np.asarray(500 * precision * recall / np.maximum(4 * precision + recall, 1e-300))


def f1(counts: Counts) -> Counts:
    """Counts: brackets that match, in the reference and in the output."""
    return np.asarray(200 * counts[..., 0] / np.maximum(counts[..., 1] + counts[..., 2], 1))


def percentage(counts: Counts) -> Counts:
    """Counts: cases, out of how many."""
    return np.asarray(100 * counts[..., 0] / counts[..., 1])


FROM_COUNTS: dict[str, Callable[[Counts], Counts]] = {
    "perplexity": perplexity,
    "bleu": bleu,
    "chrf": chrf,
    "bleu_compound": bleu,
    "f1": f1,
    "repaired": percentage,
}


def split_compounds(text: str) -> str:
    """As the paper's scoring does: `rich-text` becomes three tokens, which raises BLEU."""
    return re.sub(r"(\S)-(\S)", r"\1 ATAT \2", text)


class TextScorer:
    """Counts BLEU's and chrF's n-grams of detokenized outputs against one list of references."""

    def __init__(self, references: Sequence[str], tokenize: str = "13a") -> None:
        from sacrebleu.metrics.bleu import BLEU
        from sacrebleu.metrics.chrf import CHRF

        compounds = [split_compounds(reference) for reference in references]
        self._metrics = {
            "bleu": BLEU(tokenize=tokenize, force=True, references=[references]),
            "chrf": CHRF(references=[references]),
        }
        self._compound = BLEU(tokenize=tokenize, force=True, references=[compounds])

    def signatures(self) -> dict[str, str]:
        return {name: str(metric.get_signature()) for name, metric in self._metrics.items()}

    def count(self, outputs: Sequence[str]) -> dict[str, Counts]:
        """Per metric, [sentences, counts]."""
        counted = {name: (metric, outputs) for name, metric in self._metrics.items()}
        counted["bleu_compound"] = (self._compound, [split_compounds(text) for text in outputs])
        return {
            name: np.array(metric._extract_corpus_statistics(texts, None), dtype=np.float64)
            for name, (metric, texts) in counted.items()
        }
