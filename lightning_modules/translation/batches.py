"""Batches of similar lengths. Each step is a function of the seed and the step alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from lightning_modules.seeds import derive_seed
from lightning_modules.special_tokens import END, PAD, START
from lightning_modules.training.loss import IGNORED
from lightning_modules.training.steps import StepData, moved
from lightning_modules.translation.encoded import EncodedPairs, Sentence

Indices = NDArray[np.int64]

_SHORTEST_PADDED = 16


class Batch(NamedTuple):
    source: Tensor
    """[batch, source length], each sentence with its end token."""
    target: Tensor
    """[batch, target length]: the decoder's input, after a start token."""
    places: Tensor
    """[tokens]: where the flattened `target` is not padding. Made here, so no GPU has to wait."""
    labels: Tensor
    """[tokens]: what each of those places should predict."""

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(moved(x, device) for x in self))

    def padded(self, most_tokens: int) -> "Batch":
        (count, read), written = self.source.shape, self.target.shape[1]
        rows, length = _rung(count), _rung(max(read, written, _SHORTEST_PADDED))
        source, target = torch.full((2, rows, length), PAD).unbind()
        # An added row is an empty sentence: attention over no key at all would be NaN.
        source[:, 0], target[:, 0] = END, START
        source[:count, :read], target[:count, :written] = self.source, self.target
        spare = (0, min(rows * length, most_tokens) - len(self.places))
        places = self.places // written * length + self.places % written
        return Batch(source, target, F.pad(places, spare), F.pad(self.labels, spare, value=IGNORED))


def _rung(size: int) -> int:
    """The next of 1, 2, 3, 4, 6, 8, 12, 16, 24 and so on."""
    step = 1 << max(0, size.bit_length() - 2)
    return size + -size % step


def pad(sentences: Sequence[Sentence]) -> Tensor:
    """Adds the end token to each."""
    padded = np.full((len(sentences), max(map(len, sentences)) + 1), PAD, dtype=np.int64)
    for row, sentence in zip(padded, sentences, strict=True):
        row[: len(sentence)] = sentence
        row[len(sentence)] = END
    return torch.from_numpy(padded)


def make_batch(sources: Sequence[Sentence], targets: Sequence[Sentence]) -> Batch:
    labels = pad(targets)
    target = labels.roll(1, dims=1).masked_fill(labels == PAD, PAD)
    target[:, 0] = START
    places = (labels != PAD).flatten().nonzero()[:, 0]
    return Batch(pad(sources), target, places, labels.flatten()[places])


def group_by_length(lengths: Indices, padded_tokens: int) -> Iterator[Indices]:
    """Groups of at most `padded_tokens` after padding. A longer sentence is a group of its own."""
    order = np.argsort(-lengths, kind="stable")
    start = 0
    while start < len(order):
        size = max(1, padded_tokens // int(lengths[order[start]]))
        yield order[start : start + size]
        start += size


class SentenceSteps:
    """An endless sequence of steps; each epoch holds every usable pair once."""

    def __init__(
        self,
        pairs: EncodedPairs,
        max_length: int,
        batch_tokens: int,
        micro_tokens: int,
        seed: int,
        left_out: Indices | None = None,
    ) -> None:
        self._pairs, self._micro_tokens, self._seed = pairs, micro_tokens, seed
        self._usable = pairs.within(max_length)
        if left_out is not None:
            self._usable = np.setdiff1d(self._usable, left_out)
        self._tokens = pairs.target.lengths[self._usable] + 1
        self._padded = np.maximum(pairs.source.lengths[self._usable] + 1, self._tokens)
        # Sorting by the longer side pads less than sorting by either.
        self._rank = self._padded * (max_length + 2) + self._tokens
        # Pairs of one rank have one target length, so the cuts are the same in every epoch.
        ends = np.cumsum(self._tokens[np.argsort(self._rank)])
        self._cuts = [0]
        while self._cuts[-1] < len(ends):
            used = ends[self._cuts[-1] - 1] if self._cuts[-1] else 0
            cut = int(np.searchsorted(ends, used + batch_tokens, side="right"))
            self._cuts.append(max(cut, self._cuts[-1] + 1))
        self._epoch = -1

    @property
    def per_epoch(self) -> int:
        return len(self._cuts) - 1

    def at(self, step: int, rank: int = 0, processes: int = 1) -> StepData[Batch]:
        """The step after `step` finished ones, as process `rank` of `processes` sees it."""
        members = self._members(step)
        batches = []
        for group in group_by_length(self._padded[members], self._micro_tokens * processes):
            share = self._usable[members[group[rank::processes]]]
            if len(share):
                batches.append(
                    make_batch(self._pairs.source.take(share), self._pairs.target.take(share))
                )
            else:  # every process must take part in every backward pass
                empty = make_batch([[]], [[]])
                batches.append(empty._replace(places=empty.places[:0], labels=empty.labels[:0]))
        tokens = int(self._tokens[members].sum())
        return StepData(batches, tokens, derive_seed(self._seed, "dropout", step, rank))

    def seen_in_last_epoch(self, steps: int) -> Indices:
        """The pairs of the epoch that so many steps leave unfinished."""
        members = map(self._members, range(steps - steps % self.per_epoch, steps))
        return self._usable.take(np.concatenate([np.empty(0, np.int64), *members]))

    def _members(self, step: int) -> Indices:
        epoch, place = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            # Raw bits, because NumPy promises a stable stream for them and not for shuffles.
            bits = np.random.PCG64(derive_seed(self._seed, "batches", epoch))
            self._order = np.lexsort((bits.random_raw(len(self._rank)), self._rank))
            self._turns = np.argsort(bits.random_raw(self.per_epoch))
            self._epoch = epoch
        turn = self._turns[place]
        return self._order[self._cuts[turn] : self._cuts[turn + 1]]
