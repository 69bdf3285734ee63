"""Scoring a model on an evaluation split."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lightning_modules.metrics import FROM_COUNTS, Counts
from lightning_modules.models.architecture import Architecture
from lightning_modules.models.attention import observe_attention
from lightning_modules.models.layers import evaluating
from lightning_modules.special_tokens import END, PAD
from lightning_modules.training.loss import token_losses
from lightning_modules.translation.config import DecodeConfig
from lightning_modules.translation.datamodule import EvaluationSplit, TranslationData
from lightning_modules.translation.search import search, trees_over
from lightning_modules.translation.targets import count_outputs, target_form
from lightning_modules.translation.translator import decoder_outputs


@dataclass(frozen=True)
class Scores:
    metrics: dict[str, float]
    counts: Mapping[str, Counts]
    outputs: list[str]
    signatures: Mapping[str, str]
    trivial: dict[str, float]


def likelihood_counts(model: Architecture, split: EvaluationSplit) -> Counts:
    """Per sentence: its unsmoothed negative log-likelihood, and its tokens with the end token."""
    counts = np.zeros((len(split.targets), 2))
    with evaluating(model):
        moved = (batch.to(model.device) for _, batch in split.batches)
        losses = [
            token_losses(decoder_outputs(model, x), model.output_weight, x.labels) for x in moved
        ]
    # Read only now, so that the host waits for a GPU once.
    on_host = torch.cat(losses).cpu().split([len(x) for x in losses])
    for (group, batch), own in zip(split.batches, on_host, strict=True):
        sentences = batch.places.numpy() // batch.target.shape[1]
        counts[group, 0] = np.bincount(sentences, weights=own.numpy())
        counts[group, 1] = np.bincount(sentences)
    return counts


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    """Selecting them would make the host wait for a GPU."""
    return values.where(counted, torch.nan).nanmean()


def attention_statistics(model: Architecture, split: EvaluationSplit) -> dict[str, float]:
    """Means over all attention layers, on a batch of the split's middle length."""
    batch = split.batches[len(split.batches) // 2][1].to(model.device)
    with evaluating(model), observe_attention(model) as seen:
        decoder_outputs(model, batch)
    variances, entropies = [], []
    for name, layer in seen.items():
        queries = (batch.source if name.startswith("encoder") else batch.target) != PAD
        if queries.shape[1] != layer.logits.shape[2]:
            continue
        real = queries[:, None, :, None]
        counted = layer.allowed & real
        variances.append(_mean((layer.logits - _mean(layer.logits, counted)) ** 2, counted))
        entropies.append(_mean(torch.special.entr(layer.weights).sum(-1, keepdim=True), real))
    if not variances:
        return {}
    return {
        "logit_variance": float(torch.stack(variances).mean()),
        "attention_entropy": float(torch.stack(entropies).mean()),
    }


def _frequency_perplexity(data: TranslationData, split: EvaluationSplit) -> float:
    """Of a model that knows the training targets' token frequencies and nothing else."""
    smoothed = data.encoded.frequencies + 1
    tokens = [token for target in split.targets for token in (*target, END)]
    return float(np.exp(-np.log(smoothed[tokens] / smoothed.sum()).mean()))


def evaluate(
    model: Architecture,
    data: TranslationData,
    name: str,
    decode: DecodeConfig,
    aside: Callable[..., Any] = operator.call,
) -> Scores:
    """`aside` makes the call that counts the outputs' matches, which needs no GPU."""
    split, form = data.split(name), target_form(data.corpus.languages)
    tokenizer = data.encoded.tokenizer
    trees = trees_over(split.source_texts, tokenizer, decode)
    with evaluating(model):
        texts = [tokenizer.decode(ids) for ids in search(model, split.sources, decode, trees)]
    matches, signatures = aside(
        count_outputs,
        data.corpus.languages,
        split.references,
        texts,
        decode.bleu_tokenizer or "13a",
    )
    counts = {"perplexity": likelihood_counts(model, split), **matches}
    with np.errstate(over="ignore"):
        metrics = {key: float(FROM_COUNTS[key](value.sum(0))) for key, value in counts.items()}
    words = np.array([[len(text.split())] for text in split.source_texts], dtype=np.float64)
    return Scores(
        metrics,
        counts | {"source_words": words},
        [form.from_text(*pair) for pair in zip(texts, split.source_texts, strict=True)],
        signatures,
        {"perplexity": _frequency_perplexity(data, split)},
    )
