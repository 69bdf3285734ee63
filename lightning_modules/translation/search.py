"""Beam search with Wu et al.'s length penalty (paper §6.1).

Each step keeps a sentence's `beam` likeliest continuations; those that end leave the beam. A
sentence is done when no live hypothesis could still beat its best finished one, so stopping never
changes the result, and a beam of 1 is greedy search.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from lightning_modules.data.tokenizer import Tokenizer
from lightning_modules.kernels import float32
from lightning_modules.kernels.arrays import as_array, suits_kernels
from lightning_modules.kernels.softmax import most_likely
from lightning_modules.models.architecture import Architecture
from lightning_modules.special_tokens import END, PAD, START
from lightning_modules.training.loss import rows_per_chunk
from lightning_modules.translation.batches import group_by_length, pad
from lightning_modules.translation.config import DecodeConfig
from lightning_modules.translation.encoded import Sentence
from lightning_modules.translation.parsing.grammar import OpenBrackets, Trees

_TOKENS_PER_BATCH = 16_384
"""Source tokens times the beam."""


def length_penalty(length: Tensor, config: DecodeConfig) -> Tensor:
    """`length` counts the end token."""
    return torch.pow((config.length_offset + length) / (config.length_offset + 1), config.alpha)


def _continuations(
    hidden: Tensor, weight: Tensor, project: Callable[[Tensor], Tensor], count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Per hypothesis: the best log-probabilities, their tokens, and the end's log-probability."""
    if not suits_kernels(hidden):
        log_probabilities = (hidden @ weight.T).log_softmax(-1)
        best, tokens = log_probabilities[:, END:].topk(count)
        return best, tokens + END, log_probabilities[:, END]
    best, log_sums = torch.empty(len(hidden), count), torch.empty(len(hidden))
    tokens = torch.empty(len(hidden), count, dtype=torch.long)
    results = [x.numpy() for x in (best, tokens, log_sums)]
    size = rows_per_chunk(len(weight))
    for start in range(0, len(hidden), size):
        rows = slice(start, start + size)
        most_likely(as_array(project(hidden[rows])), END, *(x[rows] for x in results))
    return best - log_sums[:, None], tokens, hidden @ weight[END] - log_sums


@torch.inference_mode()
def beam_search(
    model: Architecture, source: Tensor, config: DecodeConfig, brackets: OpenBrackets | None = None
) -> list[list[int]]:
    """Padded sources with their end tokens, [sentences, length] -> outputs without theirs."""
    real, weight, device = source != PAD, model.output_weight, source.device
    state = model.start(model.encode(source, real), real)
    project = float32.projection(weight)
    limits = real.sum(1) + config.extra_length  # both lengths count the end token
    outputs = source.new_full((len(source), source.shape[1] + config.extra_length), PAD)
    live = torch.arange(len(source), device=device)
    best = torch.full((len(source),), -torch.inf, device=device)
    scores = torch.zeros(len(source), 1, device=device)
    prefixes = torch.full((len(source), 1, 1), START, device=device)

    while len(live):
        sentences, width, length = prefixes.shape
        hidden = model.step(prefixes[:, :, -1], state).flatten(0, 1)
        too_short = length <= config.min_length
        count = 1 if brackets else min(config.beam + too_short, len(weight) - END)
        gains, tokens, end_gains = _continuations(hidden, weight, project, count)
        if brackets:
            room = (limits - length).repeat_interleave(width)
            gains, tokens = brackets.continuations(hidden, weight, end_gains, room)
        elif too_short:
            gains = gains.masked_fill(tokens == END, -torch.inf)
        gains, tokens = gains.view(sentences, width, -1), tokens.view(sentences, width, -1)
        at_limit = (limits <= length)[:, None, None]
        only_the_end = F.pad(
            end_gains.view(-1, width, 1), (0, gains.shape[2] - 1), value=-torch.inf
        )
        gains, tokens = only_the_end.where(at_limit, gains), tokens.masked_fill(at_limit, END)
        candidates = (scores[:, :, None] + gains).flatten(1)
        scores, chosen = candidates.topk(min(config.beam, candidates.shape[1]))
        tokens, rows = tokens.flatten(1).gather(1, chosen), torch.arange(sentences, device=device)
        parents = chosen // gains.shape[2] + width * rows[:, None]
        prefixes = torch.cat([prefixes.flatten(0, 1)[parents], tokens[:, :, None]], dim=2)

        ended = tokens == END
        penalty = length_penalty(torch.tensor(length), config)
        finished, which = (scores / penalty).masked_fill(~ended, -torch.inf).max(1)
        # A later winner is longer, so it covers the one before it.
        written = outputs[:, : length - 1]
        winners = prefixes[rows, which, 1 : 1 + written.shape[1]]
        written[live] = winners.where((finished > best)[:, None], written[live])
        best = torch.maximum(best, finished)
        scores = scores.masked_fill(ended, -torch.inf)

        kept = None
        if length % _steps_between_reads(device) == 0:
            hopeful = scores.amax(1) / length_penalty(limits, config) > best
            if not hopeful.all():
                kept = hopeful.nonzero()[:, 0]
                live, best, scores, prefixes, limits, parents = (
                    x[kept] for x in (live, best, scores, prefixes, limits, parents)
                )
        state.advance(parents.flatten(), kept)
        if brackets:
            brackets.advance(parents.flatten(), prefixes[:, :, -1].flatten())
    return [[token for token in output if token != PAD] for output in outputs.tolist()]


def _steps_between_reads(device: torch.device) -> int:
    """To drop the sentences that are done, the host has to wait for a GPU."""
    return 1 if device.type == "cpu" else 8


def trees_over(texts: Sequence[str], tokenizer: Tokenizer, config: DecodeConfig) -> Trees | None:
    return Trees(tokenizer, [len(text.split()) for text in texts]) if config.only_trees else None


def search(
    model: Architecture,
    sources: Sequence[Sentence],
    config: DecodeConfig,
    trees: Trees | None = None,
) -> list[list[int]]:
    """The best output for each source, in their order; with `trees`, the best of those."""
    outputs: list[list[int]] = [[] for _ in sources]
    lengths = np.array([len(source) + 1 for source in sources])
    # A narrow model's step is mostly overhead: on a CPU up to width 64, on a GPU up to 256.
    times = max(1, (128 if model.device.type == "cpu" else 512) // model.output_weight.shape[1])
    for group in group_by_length(lengths, times * _TOKENS_PER_BATCH // config.beam):
        batch = pad([sources[index] for index in group]).to(model.device)
        brackets = trees.start(group.tolist(), model.device) if trees else None
        for index, output in zip(group, beam_search(model, batch, config, brackets), strict=True):
            outputs[index] = output
    return outputs
