"""Beam search with Wu et al.'s length penalty (paper §6.1).

Each step keeps a sentence's `beam` likeliest continuations; those that end leave the beam. A
sentence is done when no live hypothesis could still beat its best finished one, so stopping never
changes the result, and a beam of 1 is greedy search.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lightning_modules.kernels.arrays import as_array, suits_kernels
from lightning_modules.kernels.softmax import most_likely
from lightning_modules.models.architecture import Architecture
from lightning_modules.pieces import END, PAD, START
from lightning_modules.training.loss import rows_per_chunk
from lightning_modules.translation.batches import group_by_length, pad
from lightning_modules.translation.config import DecodeConfig
from lightning_modules.translation.encoded import Sentence

_TOKENS_PER_BATCH = 16_384
"""Source tokens times the beam."""


def length_penalty(length: Tensor, alpha: float) -> Tensor:
    """`length` counts the end token."""
    return torch.pow((5 + length) / 6, alpha)


def _continuations(hidden: Tensor, weight: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Per hypothesis: the best log-probabilities, their pieces, and the end's log-probability."""
    if not suits_kernels(hidden):
        log_probabilities = (hidden @ weight.T).log_softmax(-1)
        best, pieces = log_probabilities[:, END:].topk(count)
        return best, pieces + END, log_probabilities[:, END]
    best, log_sums = torch.empty(len(hidden), count), torch.empty(len(hidden))
    pieces = torch.empty(len(hidden), count, dtype=torch.long)
    results = [x.numpy() for x in (best, pieces, log_sums)]
    size = rows_per_chunk(len(weight))
    for start in range(0, len(hidden), size):
        rows = slice(start, start + size)
        most_likely(as_array(hidden[rows] @ weight.T), END, *(x[rows] for x in results))
    return best - log_sums[:, None], pieces, hidden @ weight[END] - log_sums


@torch.inference_mode()
def beam_search(model: Architecture, source: Tensor, config: DecodeConfig) -> list[list[int]]:
    """Padded sources with their end tokens, [sentences, length] -> outputs without theirs."""
    real, weight, device = source != PAD, model.output_weight, source.device
    state = model.start(model.encode(source, real), real)
    limits = real.sum(1) + config.extra_length  # both lengths count the end token
    outputs: list[list[int]] = [[] for _ in source]
    live = torch.arange(len(source), device=device)
    best = torch.full((len(source),), -torch.inf, device=device)
    scores = torch.zeros(len(source), 1, device=device)
    prefixes = torch.full((len(source), 1, 1), START, device=device)
    count = min(config.beam, len(weight) - END)

    while len(live):
        sentences, width, length = prefixes.shape
        hidden = model.step(prefixes[:, :, -1], state).flatten(0, 1)
        gains, pieces, end_gains = _continuations(hidden, weight, count)
        gains, pieces = gains.view(sentences, width, count), pieces.view(sentences, width, count)
        if (at_limit := limits <= length).any():
            gains[at_limit], pieces[at_limit] = -torch.inf, END
            gains[at_limit, :, 0] = end_gains.view(sentences, width)[at_limit]
        candidates = (scores[:, :, None] + gains).flatten(1)
        scores, chosen = candidates.topk(min(config.beam, width * count))
        pieces = pieces.flatten(1).gather(1, chosen)
        parents = chosen // count + width * torch.arange(sentences, device=device)[:, None]
        prefixes = torch.cat([prefixes.flatten(0, 1)[parents], pieces[:, :, None]], dim=2)

        ended = pieces == END
        penalty = length_penalty(torch.tensor(length), config.alpha)
        finished, which = (scores / penalty).masked_fill(~ended, -torch.inf).max(1)
        improved = finished > best
        winners = prefixes[improved, which[improved], 1:-1]
        for sentence, winner in zip(live[improved].tolist(), winners.tolist(), strict=True):
            outputs[sentence] = winner
        best = torch.maximum(best, finished)
        scores = scores.masked_fill(ended, -torch.inf)

        hopeful = scores.amax(1) / length_penalty(limits, config.alpha) > best
        if hopeful.all():
            state.advance(parents.flatten())
        else:
            kept = hopeful.nonzero()[:, 0]
            live, best, scores, prefixes, limits = (
                x[kept] for x in (live, best, scores, prefixes, limits)
            )
            state.advance(parents[kept].flatten(), kept)
    return outputs


def search(
    model: Architecture, sources: Sequence[Sentence], config: DecodeConfig
) -> list[list[int]]:
    """The best output for each source, in their order."""
    outputs: list[list[int]] = [[] for _ in sources]
    lengths = np.array([len(source) + 1 for source in sources])
    for group in group_by_length(lengths, _TOKENS_PER_BATCH // config.beam):
        batch = pad([sources[index] for index in group]).to(model.device)
        for index, output in zip(group, beam_search(model, batch, config), strict=True):
            outputs[index] = output
    return outputs
