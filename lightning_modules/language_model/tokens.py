"""Each text as one stream of token ids on disk: prepared once, and mapped by every worker."""

import hashlib
import itertools
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from mmap import ACCESS_READ, mmap
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lightning_modules.data.cache import Manifest, cached_folder, read_manifest
from lightning_modules.data.config import TextTokenizerConfig
from lightning_modules.data.mixture import Mixture
from lightning_modules.data.text_corpus import Text
from lightning_modules.data.text_tokenizer import TextTokenizer, learn_text_tokenizer
from lightning_modules.training.config import MATHS_VERSION

Ids = NDArray[np.int64]

_LEARNING_BYTES = 2**24
"""To bound the memory. A source with more than its equal part gives evenly spaced segments."""
_TOKENIZER = "tokenizer.model"


@dataclass(frozen=True)
class Stream:
    """A line end, which is never predicted, and then the text's tokens."""

    path: Path
    tokens: int
    """Without that line end."""

    def windows(self, starts: Sequence[int], length: int) -> Ids:
        """[windows, length + 1]: a window's inputs, and its last label."""
        # Mapped anew each time, so that what was read does not stay in this process's memory.
        # np.memmap takes several times as long, which a mix would pay for each source.
        with self.path.open("rb", 0) as file, mmap(file.fileno(), 0, access=ACCESS_READ) as mapped:
            rows = [mapped[4 * start : 4 * (start + length + 1)] for start in starts]
        return (
            np.frombuffer(b"".join(rows), np.int32).reshape(len(rows), length + 1).astype(np.int64)
        )

    def segments(self) -> Ids:
        """[segments, 2]: the tokens and the bytes of each. No token lies across two."""
        return np.asarray(np.load(self.path.with_name("segments.npy")))

    def frequencies(self) -> Ids:
        return np.asarray(np.load(self.path.with_name("frequencies.npy")))


@dataclass(frozen=True)
class EncodedText:
    tokenizer_file: Path
    vocab_size: int
    sources: dict[str, Stream]
    held_out: dict[str, list[Stream]]

    @cached_property
    def tokenizer(self) -> TextTokenizer:
        return TextTokenizer(self.tokenizer_file.read_bytes())


def learn_tokenizer(data: Mixture, config: TextTokenizerConfig, cache: Path) -> Path:
    """Its folder. It follows from the sources alone, whatever their mix."""
    texts = data.training.values()

    def sample(text: Text) -> Iterator[str]:
        stride = -(-text.size * len(texts) // _LEARNING_BYTES)
        return itertools.islice(text.segments(), 0, None, stride)

    def write(folder: Path) -> Manifest:
        model = learn_text_tokenizer(itertools.chain(*map(sample, texts)), config)
        (folder / _TOKENIZER).write_bytes(model)
        return {"vocab_size": len(TextTokenizer(model)), "hash": hashlib.sha256(model).hexdigest()}

    key = ["tokenizer", data.digests["train"], config.model_dump(), MATHS_VERSION]
    return cached_folder(cache, key, write)


def encode_text(data: Mixture, tokenizer: Path, cache: Path) -> EncodedText:
    """Each text has a folder of its own, so a new benchmark tokenizes nothing else."""
    manifest = read_manifest(tokenizer)

    def stream(text: Text) -> Stream:
        key = ["stream", text.digest, manifest["hash"], MATHS_VERSION]
        folder = cached_folder(cache, key, partial(_write, text, tokenizer / _TOKENIZER))
        return Stream(folder / "tokens.ids", read_manifest(folder)["tokens"])

    return EncodedText(
        tokenizer / _TOKENIZER,
        manifest["vocab_size"],
        {name: stream(text) for name, text in data.training.items()},
        {name: list(map(stream, texts)) for name, texts in data.held_out.items()},
    )


def _write(text: Text, tokenizer_file: Path, folder: Path) -> Manifest:
    tokenizer = TextTokenizer(tokenizer_file.read_bytes())
    sizes, frequencies = array("q"), np.zeros(len(tokenizer), np.int64)
    with (folder / "tokens.ids").open("wb") as file:
        file.write(np.int32(tokenizer.line_end).tobytes())
        for segment in text.segments():
            ids = np.array(tokenizer.encode(segment), np.int32)
            file.write(ids.tobytes())
            sizes.extend((len(ids), len(segment.encode())))
            np.add.at(frequencies, ids, 1)
    np.save(folder / "segments.npy", np.reshape(sizes, (-1, 2)))
    np.save(folder / "frequencies.npy", frequencies)
    return {"tokens": int(frequencies.sum())}
