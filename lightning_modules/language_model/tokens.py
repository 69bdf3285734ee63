"""Each split as one stream of token ids on disk: prepared once, and mapped by every worker."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lightning_modules.data.cache import Manifest, cached_folder, read_manifest
from lightning_modules.data.config import TextTokenizerConfig
from lightning_modules.data.text_corpus import TextCorpus
from lightning_modules.data.text_tokenizer import TextTokenizer, learn_text_tokenizer
from lightning_modules.training.config import MATHS_VERSION

Ids = NDArray[np.int64]

_LEARNING_BYTES = 2**24
"""A larger text learns its vocabulary from evenly spaced segments, to bound the memory."""


@dataclass(frozen=True)
class Stream:
    """A line end, which is never predicted, and then the text's tokens."""

    path: Path
    tokens: int
    """Without that line end."""

    def windows(self, starts: Sequence[int], length: int) -> Ids:
        """[windows, length + 1]: a window's inputs, and its last label."""
        # Mapped anew each time, so that what was read does not stay in this process's memory.
        ids = np.memmap(self.path, np.int32, "r")
        return np.array([ids[start : start + length + 1] for start in starts], dtype=np.int64)


@dataclass(frozen=True)
class EncodedText:
    folder: Path
    vocab_size: int
    streams: dict[str, Stream]

    @cached_property
    def tokenizer(self) -> TextTokenizer:
        return TextTokenizer((self.folder / "tokenizer.model").read_bytes())

    def segments(self, split: str) -> Ids:
        """[segments, 2]: the tokens and the bytes of each. No token lies across two."""
        return np.asarray(np.load(self.folder / f"{split}.stretches.npy"))

    def frequencies(self, split: str) -> Ids:
        return np.asarray(np.load(self.folder / f"{split}.frequencies.npy"))


def encode_text(
    corpus: TextCorpus, config: TextTokenizerConfig, cache: Path, given: TextTokenizer | None = None
) -> EncodedText:
    """With the `given` tokenizer, or else one that is learned from the training text."""
    key = [corpus.digests, config.model_dump(), MATHS_VERSION]
    key += [hashlib.sha256(given.model).hexdigest()] if given else []
    folder = cached_folder(cache, key, partial(_write, corpus, config, given))
    manifest = read_manifest(folder)
    streams = {x: Stream(folder / f"{x}.ids", count) for x, count in manifest["tokens"].items()}
    return EncodedText(folder, manifest["vocab_size"], streams)


def _write(
    corpus: TextCorpus, config: TextTokenizerConfig, given: TextTokenizer | None, folder: Path
) -> Manifest:
    stride = -(-corpus.sizes["train"] // _LEARNING_BYTES)
    sample = itertools.islice(corpus.stretches("train"), 0, None, stride)
    tokenizer, tokens = given or TextTokenizer(learn_text_tokenizer(sample, config)), {}
    (folder / "tokenizer.model").write_bytes(tokenizer.model)
    for split in corpus.sizes:
        sizes, frequencies = [], np.zeros(len(tokenizer), np.int64)
        with (folder / f"{split}.ids").open("wb") as file:
            file.write(np.int32(tokenizer.line_end).tobytes())
            for segment in corpus.stretches(split):
                ids = np.array(tokenizer.encode(segment), np.int32)
                file.write(ids.tobytes())
                sizes.append((len(ids), len(segment.encode())))
                np.add.at(frequencies, ids, 1)
        np.save(folder / f"{split}.stretches.npy", np.array(sizes, np.int64))
        np.save(folder / f"{split}.frequencies.npy", frequencies)
        tokens[split] = int(frequencies.sum())
    return {"vocab_size": len(tokenizer), "tokens": tokens}
