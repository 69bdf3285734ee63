"""Tokenizers of running text. Their tokens spell its bytes exactly, white space included."""

import io
import itertools
import re
from collections.abc import Iterable, Sequence

import sentencepiece

from lightning_modules.data.config import TextTokenizerConfig
from lightning_modules.data.tokenizer import explaining_size

_BYTES = b"bytes"
"""The whole model of the tokenizer that has a token for each byte."""
_SPACE = "\u2581"
"""sentencepiece writes a space as this, and would read a real one as a space."""


def learn_text_tokenizer(texts: Iterable[str], config: TextTokenizerConfig) -> bytes:
    if config.type == "bytes":
        return _BYTES
    model = io.BytesIO()
    with explaining_size(config.vocab_size):
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(x for text in texts for x in re.split(f"[\n{_SPACE}]", text) if x),
            model_writer=model,
            model_type=config.type,
            vocab_size=config.vocab_size,
            hard_vocab_limit=False,  # a small corpus may not have that many tokens to give
            byte_fallback=True,
            normalization_rule_name="identity",
            add_dummy_prefix=False,
            remove_extra_whitespaces=False,
            allow_whitespace_only_pieces=True,
            max_sentence_length=1 << 20,
            num_threads=1,  # the model's bytes depend on it
            unk_piece="<\u2047>",  # WikiText has the usual name as text
            bos_id=-1,
            eos_id=-1,
            minloglevel=2,
        )
    return model.getvalue()


class TextTokenizer:
    def __init__(self, model: bytes) -> None:
        self.model = model
        self.spellings = [bytes([n]) for n in range(256)]
        self._byte_ids, self._processor = list(range(256)), None
        if model != _BYTES:
            self._processor = found = sentencepiece.SentencePieceProcessor(model_proto=model)
            self._byte_ids = [found.piece_to_id(f"<0x{n:02X}>") for n in range(256)]
            pieces = found.id_to_piece(list(range(found.get_piece_size())))
            self.spellings = [piece.replace(_SPACE, " ").encode() for piece in pieces]
            self.spellings[found.unk_id()] = b""
            for byte, piece in enumerate(self._byte_ids):
                self.spellings[piece] = bytes([byte])

    def __len__(self) -> int:
        return len(self.spellings)

    @property
    def line_end(self) -> int:
        """What a text is taken to follow."""
        return self._byte_ids[ord("\n")]

    def encode(self, text: str) -> list[int]:
        parts = re.split(f"({_SPACE})", text)
        return list(itertools.chain.from_iterable(map(self._encode, parts)))

    def _encode(self, text: str) -> list[int]:
        ids: list[int] = self._processor.encode(text) if self._processor else []
        # Tokens that spelled anything else would get part of the text for free.
        if self.spell(ids) == (exact := text.encode()):
            return ids
        return [self._byte_ids[byte] for byte in exact]

    def spell(self, ids: Sequence[int]) -> bytes:
        return b"".join(map(self.spellings.__getitem__, ids))

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """As labels."""
        shown = (self.spellings[piece].decode(errors="backslashreplace") for piece in ids)
        return [piece.replace(" ", _SPACE).replace("\n", "\\n") for piece in shown]
