"""Likelihoods of held-out text, in windows that don't overlap, so every token is scored once."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np
import torch

from lightning_modules.language_model.batches import Windows
from lightning_modules.language_model.model import Decoder
from lightning_modules.language_model.tokens import Ids, Stream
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


def windows_a_pass(model: Decoder, length: int) -> int:
    return max(1, _TOKENS_A_PASS[model.device.type] // length)


def batch_losses(model: Decoder, batches: Iterable[Windows]) -> Counts:
    """In nats, for each label in turn."""
    losses = []
    with evaluating(model):
        for batch in batches:
            inputs, labels = batch.to(model.device)
            hidden = model(inputs).flatten(0, 1)
            losses.append(fused_token_losses(hidden, model.output_weight, labels))
    return torch.cat(losses).cpu().numpy().astype(np.float64)


def token_losses(model: Decoder, stream: Stream, span: range, context: int) -> Counts:
    """In nats, for each token in `span`."""
    return batch_losses(model, _batches(stream, span, context, windows_a_pass(model, context)))


def _spans(segments: Ids) -> list[range]:
    ends = np.cumsum(segments[:, 0]).tolist()
    return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def likelihood_counts(model: Decoder, stream: Stream, context: int) -> Counts:
    """Per segment: its nats, tokens and bytes. Windows run on from one segment into the next."""
    segments = stream.segments()
    losses = token_losses(model, stream, range(stream.tokens), context)
    nats = np.add.reduceat(losses, [span.start for span in _spans(segments)])
    return np.column_stack([nats, segments])


def frequency_counts(shares: Mapping[Stream, Fraction], held_out: Sequence[Stream]) -> Counts:
    """Nats, tokens and bytes under a model that knows the mix's token frequencies and no more."""
    tokens = sum(source.tokens for source, share in shares.items() if share)
    weighted = [x.frequencies() * float(share * tokens / x.tokens) for x, share in shares.items()]
    smoothed = np.sum(weighted, axis=0) + 1
    nats = -np.sum([x.frequencies() for x in held_out], axis=0) @ np.log(smoothed / smoothed.sum())
    return np.array([nats, *np.concatenate([x.segments() for x in held_out]).sum(0)])


def curve_passages(valid: Sequence[Stream]) -> Iterator[tuple[Stream, range, int]]:
    """About eight, with their tokens and their bytes. They are the same for every tokenizer."""
    total = sum(stream.segments()[:, 1].sum() for stream in valid)
    for stream in valid:
        segments = stream.segments()
        share = segments[:, 1].sum() / total
        passages = max(1, round(8 * share))
        spans, gap = _spans(segments), -(-len(segments) // passages)
        taken = min(gap, max(1, round(_CURVE_BYTES * share / passages / segments[:, 1].mean())))
        for x in (slice(first, first + taken) for first in range(0, len(spans), gap)):
            yield stream, range(spans[x][0].start, spans[x][-1].stop), int(segments[x, 1].sum())


def curve_point(model: Decoder, valid: Sequence[Stream], context: int) -> dict[str, float]:
    passages = list(curve_passages(valid))
    nats = sum(float(token_losses(model, x, span, context).sum()) for x, span, _ in passages)
    tokens, size = sum(len(span) for _, span, _ in passages), sum(x for *_, x in passages)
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
