"""Likelihoods of held-out text, in windows that don't overlap, so every token is scored once."""

import math
from collections.abc import Iterator

import numpy as np
import torch

from lightning_modules.language_model.batches import Windows
from lightning_modules.language_model.model import Decoder
from lightning_modules.language_model.tokens import EncodedText, Ids, Stream
from lightning_modules.metrics import Counts
from lightning_modules.models.attention import observe_attention
from lightning_modules.models.layers import evaluating
from lightning_modules.training.loss import fused_token_losses

_TOKENS_A_PASS = {"cpu": 1024, "cuda": 16_384}
_CURVE_BYTES = 40_000
"""About so much of the validation split gives each point of a curve."""
_OBSERVED_TOKENS = 256


def _batches(stream: Stream, span: range, context: int, windows: int) -> Iterator[Windows]:
    starts, rest = span[: len(span) - len(span) % context : context], len(span) % context
    for first in range(0, len(starts), windows):
        yield Windows.of(stream.windows(starts[first : first + windows], context))
    if rest:
        yield Windows.of(stream.windows([span.stop - rest], rest))


def token_losses(model: Decoder, stream: Stream, span: range, context: int) -> Counts:
    """In nats, for each token in `span`."""
    windows, losses = max(1, _TOKENS_A_PASS[model.device.type] // context), []
    with evaluating(model):
        for batch in _batches(stream, span, context, windows):
            inputs, labels = batch.to(model.device)
            hidden = model(inputs).flatten(0, 1)
            losses.append(fused_token_losses(hidden, model.output_weight, labels))
    return torch.cat(losses).cpu().numpy().astype(np.float64)


def _spans(segments: Ids) -> list[range]:
    ends = np.cumsum(segments[:, 0]).tolist()
    return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def likelihood_counts(model: Decoder, text: EncodedText, split: str, context: int) -> Counts:
    """Per segment: its nats, tokens and bytes. Windows run on from one segment into the next."""
    stream, segments = text.streams[split], text.segments(split)
    losses = token_losses(model, stream, range(stream.tokens), context)
    nats = np.add.reduceat(losses, [span.start for span in _spans(segments)])
    return np.column_stack([nats, segments])


def frequency_counts(text: EncodedText, split: str) -> Counts:
    """Nats, tokens and bytes under a model that knows the tokens' frequencies and nothing else."""
    smoothed = text.frequencies("train") + 1
    nats = -text.frequencies(split) @ np.log(smoothed / smoothed.sum())
    return np.array([nats, *text.segments(split).sum(0)])


def curve_passages(text: EncodedText) -> list[tuple[range, int]]:
    """Up to eight of the validation split, the same for every tokenizer: tokens, and bytes."""
    segments = text.segments("valid")
    spans, gap = _spans(segments), -(-len(segments) // 8)
    taken = min(gap, max(1, round(_CURVE_BYTES / 8 / segments[:, 1].mean())))
    parts = [slice(first, first + taken) for first in range(0, len(spans), gap)]
    return [(range(spans[x][0].start, spans[x][-1].stop), int(segments[x, 1].sum())) for x in parts]


def curve_point(model: Decoder, text: EncodedText, context: int) -> dict[str, float]:
    spans, sizes = zip(*curve_passages(text), strict=True)
    nats = sum(float(token_losses(model, text.streams["valid"], x, context).sum()) for x in spans)
    tokens, size = sum(map(len, spans)), sum(sizes)
    return {"valid_loss": nats / tokens, "valid_bits_per_byte": nats / math.log(2) / size}


def attention_statistics(model: Decoder, stream: Stream, context: int) -> dict[str, float]:
    """Means over all attention layers, on the split's first window."""
    batch = Windows.of(stream.windows([0], min(context, stream.tokens, _OBSERVED_TOKENS)))
    with evaluating(model), observe_attention(model) as seen:
        model(batch.to(model.device).inputs)
    if not seen:
        return {}
    variances = [x.logits.masked_select(x.allowed).var(correction=0) for x in seen.values()]
    entropies = [torch.special.entr(x.weights).sum(-1).mean() for x in seen.values()]
    return {
        "logit_variance": float(torch.stack(variances).mean()),
        "attention_entropy": float(torch.stack(entropies).mean()),
    }
