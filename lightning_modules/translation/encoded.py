"""The training split as token ids: prepared once, and memory-mapped by every worker."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from lightning_modules.data.corpus import Corpus
from lightning_modules.data.tokenizer import Tokenizer, learn_tokenizer
from lightning_modules.special_tokens import END
from lightning_modules.training.config import MATHS_VERSION
from lightning_modules.translation.targets import target_form

Sentence = Sequence[int] | NDArray[np.int32]

_BPE_PAIRS = 1_000_000
"""A larger corpus learns its vocabulary from evenly spaced pairs, to bound the memory."""
_SIDES = ("source", "target")


class Sentences:
    def __init__(self, ids: NDArray[np.int32], lengths: NDArray[np.int64]) -> None:
        self.ids, self.lengths = ids, lengths
        self._ends = np.cumsum(lengths)

    def take(self, indices: NDArray[np.int64]) -> list[Sentence]:
        spans = zip(self._ends[indices].tolist(), self.lengths[indices].tolist(), strict=True)
        return [self.ids[end - length : end] for end, length in spans]


@dataclass(frozen=True)
class EncodedPairs:
    source: Sentences
    target: Sentences

    def within(self, max_length: int) -> NDArray[np.int64]:
        return np.flatnonzero(np.maximum(self.source.lengths, self.target.lengths) <= max_length)


@dataclass(frozen=True)
class EncodedCorpus:
    tokenizer: Tokenizer
    train: EncodedPairs
    frequencies: NDArray[np.int64]
    """Of each token among the training targets, the end token included."""


def encode_corpus(
    corpus: Corpus,
    vocab_size: int,
    cache: Path,
    source_units: str = "pieces",
    given: Tokenizer | None = None,
) -> EncodedCorpus:
    """With the `given` tokenizer, or else one that is learned from the training pairs."""
    key = repr(
        (corpus.digests["train"], target_form(corpus.languages).name, vocab_size, MATHS_VERSION)
    )
    key += "" if source_units == "pieces" else source_units
    key += hashlib.sha256(given.model).hexdigest() if given else ""
    folder = cache / hashlib.sha256(key.encode()).hexdigest()[:16]
    try:
        return _open(folder)
    except (OSError, ValueError, EOFError):
        cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / ".lock"):
        try:
            return _open(folder)
        except (OSError, ValueError, EOFError):
            unfinished = cache / ".unfinished"
        for leftover in (unfinished, folder):
            shutil.rmtree(leftover, ignore_errors=True)
        unfinished.mkdir()
        tokenizer = given or Tokenizer(learn_tokenizer(_sample(corpus), vocab_size))
        _write(corpus, tokenizer, source_units, unfinished)
        unfinished.rename(folder)
    return _open(folder)


def _open(folder: Path) -> EncodedCorpus:
    """Raises if a file is missing or cut short."""
    sides = []
    for side in _SIDES:
        lengths = np.load(folder / f"{side}.lengths.npy")
        ids = np.memmap(folder / f"{side}.ids", np.int32, "r", shape=int(lengths.sum()))
        sides.append(Sentences(np.asarray(ids), lengths))
    frequencies = np.load(folder / "frequencies.npy")
    try:
        tokenizer = Tokenizer((folder / "tokenizer.model").read_bytes())
    except RuntimeError as error:
        raise ValueError(error) from None
    return EncodedCorpus(tokenizer, EncodedPairs(*sides), frequencies)


def _chunks(corpus: Corpus, side: str) -> Iterator[list[str]]:
    to_text = target_form(corpus.languages).to_text
    for chunk in corpus.dataset("train").select_columns(side).iter(batch_size=20_000):
        yield chunk[side] if side == "source" else [to_text(line) for line in chunk[side]]


def _sample(corpus: Corpus) -> Iterable[str]:
    stride = -(-corpus.sizes["train"] // _BPE_PAIRS)
    for side in _SIDES:
        lines = itertools.chain.from_iterable(_chunks(corpus, side))
        yield from itertools.islice(lines, 0, None, stride)


def _write(corpus: Corpus, tokenizer: Tokenizer, source_units: str, folder: Path) -> None:
    (folder / "tokenizer.model").write_bytes(tokenizer.model)
    frequencies = np.zeros(len(tokenizer), np.int64)
    frequencies[END] = corpus.sizes["train"]
    for side in _SIDES:
        encode = tokenizer.source_encoder(source_units) if side == "source" else tokenizer.encode
        lengths = []
        with (folder / f"{side}.ids").open("wb") as file:
            for lines in _chunks(corpus, side):
                sentences = encode(lines, threads=min(16, os.cpu_count() or 1))
                ids = np.fromiter(itertools.chain.from_iterable(sentences), np.int32)
                file.write(ids.tobytes())
                lengths.append(np.fromiter(map(len, sentences), np.int64))
                if side == "target":
                    frequencies += np.bincount(ids, minlength=len(tokenizer))
            file.flush()
            os.fsync(file.fileno())
        np.save(folder / f"{side}.lengths.npy", np.concatenate(lengths))
    np.save(folder / "frequencies.npy", frequencies)
