"""Windows of packed text. Each step is a function of the seed and the step alone."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lightning_modules.language_model.shares import window_counts
from lightning_modules.language_model.tokens import Ids, Stream
from lightning_modules.seeds import derive_seed
from lightning_modules.training.config import TrainConfig
from lightning_modules.training.steps import StepData, moved


class Windows(NamedTuple):
    inputs: Tensor
    """[windows, length]."""
    labels: Tensor
    """[tokens]: what each place of the flattened inputs should predict."""

    @staticmethod
    def of(ids: Ids) -> "Windows":
        tokens = torch.from_numpy(ids)
        return Windows(tokens[:, :-1].contiguous(), tokens[:, 1:].flatten())

    def to(self, device: torch.device) -> "Windows":
        return Windows(*(moved(x, device) for x in self))

    def padded(self, most_tokens: int) -> "Windows":
        return self


def shuffled(place: int, count: int, seed: int) -> int:
    """The entry at `place` of a random order of range(count), which is never held in memory.

    A Feistel network permutes the numbers of an even count of bits; those too large go round again.
    """
    bits = (count.bit_length() + 1) // 2
    while True:
        left, right = divmod(place, 1 << bits)
        for turn in range(4):
            left, right = right, left ^ derive_seed(seed, turn, right) % (1 << bits)
        if (place := left << bits | right) < count:
            return place


class _Epochs:
    """One source's windows, without end. An epoch tiles its text from a random start."""

    def __init__(self, stream: Stream, context: int, seed: int) -> None:
        self._stream, self._context, self._seed = stream, context, seed
        self._per_epoch = max(1, (stream.tokens - context + 1) // context)
        self._windows_seen, self._parents_seed = 0, seed

    def continue_from(self, parent: "_Epochs", seen: int) -> None:
        """Windows that the parent's last epoch did not reach come first."""
        self._parents_seed = parent._seed
        if parent._context == self._context:
            self._windows_seen = seen
        else:  # the windows are others, so a new epoch begins
            self._windows_seen = (seen // parent._per_epoch + 1) * self._per_epoch

    def windows(self, numbers: Iterable[int]) -> Ids:
        return self._stream.windows(list(map(self._start, numbers)), self._context)

    def _start(self, number: int) -> int:
        epoch, place = divmod(self._windows_seen + number, self._per_epoch)
        seed = derive_seed(self._seed, "windows", epoch)
        parents_epoch, seen = divmod(self._windows_seen, self._per_epoch)
        if epoch == parents_epoch and self._parents_seed != self._seed:
            place = seen + shuffled(number, self._per_epoch - seen, seed)
            seed = derive_seed(self._parents_seed, "windows", epoch)
        spare = self._stream.tokens - self._per_epoch * self._context
        return seed % (spare + 1) + shuffled(place, self._per_epoch, seed) * self._context


class WindowSteps:
    """An endless sequence of steps. Each has the sources in their shares, but for rounding."""

    def __init__(
        self, shares: Mapping[Stream, Fraction], context: int, train: TrainConfig, seed: int
    ) -> None:
        self._shares, self._context, self._seed = shares, context, seed
        self._sources = {stream: _Epochs(stream, context, seed) for stream in shares}
        self._per_step = train.batch_tokens // context
        self._per_pass = max(1, train.micro_batch_tokens // context)
        self._first_step, self._first_window = 0, 0
        self._counts_before = window_counts(shares, 0)

    def continue_from(self, parent: "WindowSteps", steps: int) -> None:
        """After so many steps of a parent, whose mix may be another."""
        self._first_step, self._first_window = steps, steps * parent._per_step
        self._counts_before = window_counts(self._shares, self._first_window)
        for stream, seen in window_counts(parent._shares, self._first_window).items():
            if stream in self._sources:
                self._sources[stream].continue_from(parent._sources[stream], seen)

    def at(self, step: int, rank: int = 0, processes: int = 1) -> StepData[Windows]:
        """The step after `step` finished ones, as process `rank` of `processes` sees it."""
        before, after = self._counts(step), self._counts(step + 1)
        numbers = [(self._sources[x], n) for x in before for n in range(before[x], after[x])]
        size, batches = self._per_pass * processes, []
        for first in range(0, len(numbers), size):
            share = numbers[first : first + size][rank::processes]
            by_source = groupby(share or numbers[:1], itemgetter(0))
            ids = [source.windows(n for _, n in own) for source, own in by_source]
            batch = Windows.of(np.concatenate(ids))
            # Every process must take part in every backward pass, if need be with nothing to learn.
            batches.append(batch if share else batch._replace(labels=batch.labels[:0]))
        tokens = len(numbers) * self._context
        return StepData(
            batches, tokens, derive_seed(self._seed, "dropout", self._first_step + step, rank)
        )

    def _counts(self, steps: int) -> dict[Stream, int]:
        counts = window_counts(self._shares, self._first_window + steps * self._per_step)
        return {stream: count - self._counts_before[stream] for stream, count in counts.items()}
