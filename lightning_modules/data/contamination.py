"""How much of an evaluation set occurs in a training text.

A word counts if it lies in a run of 13 words of its line that the training text has too. A shorter
line must be there whole. Case, punctuation and spacing are ignored, so a tokenized copy is found.
"""

import functools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lightning_modules.data.cache import cached_folder, read_manifest
from lightning_modules.data.mixture import Mixture
from lightning_modules.data.text_corpus import Text

Hashes = NDArray[np.uint64]

_VERSION = 1
_RUN, _SHORTEST_LINE = 13, 3
_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"
"""In these scripts, each character counts as a word."""
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FILTER_SHIFT = 40
"""A table of the hashes' first bits spares most of the searches."""
_SEGMENTS_AT_ONCE = 64


def contamination(data: Mixture, names: Sequence[str], text: Text, cache: Path) -> dict[str, float]:
    """For each named evaluation set, the share of its words. It reads `text` at most once."""

    @functools.cache
    def scanned() -> dict[str, float]:
        return shares_found({name: _lines(data, name) for name in names}, text.segments())

    def share(name: str) -> float:
        key = ["contamination", _VERSION, text.digest, data.digests[name]]
        folder = cached_folder(cache, key, lambda _: {"share": scanned()[name]})
        return float(read_manifest(folder)["share"])

    return {name: share(name) for name in names}


def _lines(data: Mixture, name: str) -> Iterator[str]:
    """A question is its context with its right answer."""
    if name in data.questions:
        return (f"{x.context} {x.choices[x.answer]}" for x in data.questions[name].questions())
    return (line for text in data.held_out[name] for line in "".join(text.segments()).split("\n"))


def _words(text: str) -> Hashes:
    return np.fromiter(map(hash, _WORD.findall(text.lower())), np.int64).view(np.uint64)


def _runs(words: Hashes) -> Iterator[tuple[int, Hashes]]:
    """For each length, the hash of the run that starts at each word."""
    hashes = np.zeros_like(words)
    for length in range(1, min(_RUN, len(words)) + 1):
        hashes = (hashes[: len(words) - length + 1] + words[length - 1 :]) * _MULTIPLIER
        if length >= _SHORTEST_LINE:
            yield length, hashes


class _Runs:
    """Those of one evaluation set."""

    def __init__(self, lines: Iterable[str]) -> None:
        kept = [words for line in lines if len(words := _words(line)) >= _SHORTEST_LINE]
        sizes = np.array(list(map(len, kept)), np.int64)
        self._words = int(sizes.sum())
        self._lengths = np.repeat(np.minimum(sizes, _RUN), sizes)
        fits = np.arange(self._words) + self._lengths <= np.repeat(np.cumsum(sizes), sizes)
        self._starts = np.flatnonzero(fits)
        self._lengths = self._lengths[self._starts]
        self.hashes = np.zeros(len(self._starts), np.uint64)
        for length, hashes in _runs(np.concatenate([self.hashes[:0], *kept])):
            self.hashes[self._lengths == length] = hashes[self._starts[self._lengths == length]]

    def share_among(self, found: Hashes) -> float:
        matches, covered = np.isin(self.hashes, found), np.zeros(self._words, bool)
        for offset in range(_RUN):
            covered[self._starts[matches & (offset < self._lengths)] + offset] = True
        return float(covered.mean()) if self._words else 0.0


def shares_found(sets: Mapping[str, Iterable[str]], segments: Iterator[str]) -> dict[str, float]:
    """`sets` are lines. Memory grows with them, and not with the training text's `segments`."""
    runs = {name: _Runs(lines) for name, lines in sets.items()}
    wanted = np.unique(np.concatenate([x.hashes for x in runs.values()]))
    is_found, may_be_wanted = np.zeros(len(wanted), bool), np.zeros(2 ** (64 - _FILTER_SHIFT), bool)
    may_be_wanted[wanted >> _FILTER_SHIFT] = True
    words = wanted[:0]
    while text := "".join(islice(segments, _SEGMENTS_AT_ONCE)):
        words = np.concatenate([words[1 - _RUN :], _words(text)])
        for _, hashes in _runs(words):
            likely = hashes[may_be_wanted[hashes >> _FILTER_SHIFT]]
            places = np.searchsorted(wanted, likely) % max(len(wanted), 1)
            is_found[places[wanted[places] == likely]] = True
    return {name: own.share_among(wanted[is_found]) for name, own in runs.items()}
