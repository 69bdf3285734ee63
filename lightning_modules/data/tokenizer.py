"""One BPE vocabulary for both languages, which round-trips any text."""

import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import sentencepiece

from lightning_modules.data.text import normalize
from lightning_modules.errors import SettingError
from lightning_modules.special_tokens import END, PAD, START, UNKNOWN


@contextmanager
def explaining_size(vocab_size: int) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        if needed := re.search(r"required_chars\. \d+ vs (\d+)", str(error)):
            raise SettingError(
                f"tokenizer.vocab_size ({vocab_size}) is too small for this corpus, whose "
                f"characters alone need {needed[1]} tokens.",
                "tokenizer.vocab_size",
            ) from None
        raise


def learn_tokenizer(lines: Iterable[str], vocab_size: int) -> bytes:
    model = io.BytesIO()
    with explaining_size(vocab_size):
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            model_type="bpe",
            vocab_size=vocab_size,
            hard_vocab_limit=False,  # a small corpus may not have that many tokens to give
            # The defaults turn rare characters into unknowns and rewrite others.
            character_coverage=1.0,
            byte_fallback=True,
            normalization_rule_name="identity",
            max_sentence_length=1 << 20,
            num_threads=1,  # the model's bytes depend on it
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            minloglevel=2,
        )
    return model.getvalue()


class Tokenizer:
    def __init__(self, model: bytes) -> None:
        self.model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    def __len__(self) -> int:
        return int(self._processor.get_piece_size())

    def encode(self, lines: Sequence[str], threads: int = 1) -> list[list[int]]:
        encoded: list[list[int]] = self._processor.encode(list(lines), num_threads=threads)
        return encoded

    def encode_words(self, lines: Sequence[str], threads: int = 1) -> list[list[int]]:
        """One id for each word: its last subword, which is all of a common word."""
        words = [line.split() for line in lines]
        distinct = list(set(itertools.chain.from_iterable(words)))
        encoded = zip(distinct, self.encode(distinct, threads), strict=True)
        last = {word: ids[-1] if ids else UNKNOWN for word, ids in encoded}
        return [[last[word] for word in line] for line in words]

    def source_encoder(self, units: str) -> Callable[..., list[list[int]]]:
        return self.encode_words if units == "words" else self.encode

    def whole_words(self) -> dict[str, int]:
        """The subwords that start a word, each under that word."""
        pieces = enumerate(self.pieces(range(len(self))))
        return {piece[1:]: n for n, piece in pieces if piece.startswith("▁")}

    def decode(self, ids: Sequence[int]) -> str:
        # Byte tokens can spell a line break, which would shift every later line of a file.
        return normalize(self._processor.decode(list(ids)))

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._processor.id_to_piece(int(piece)) for piece in ids]
