"""The `data` and `tokenizer` sections."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from lightning_modules.settings import AnyCase, Settings, Whole


class SourceConfig(Settings):
    """With neither `path` nor `hub`, the data is generated."""

    path: str | None = None
    """A corpus on disk: a folder or one file."""
    hub: str | None = None
    """A data set on the Hugging Face Hub, such as `wmt/wmt14`."""
    config: str | None = None
    """The Hub data set's configuration, such as `de-en`."""
    revision: str | None = None
    """The Hub data set's branch, tag or commit."""
    train: str | None = None
    """The training split's name, where the files' names don't tell."""
    valid: str | None = None
    """The validation split's name, where the files' names don't tell."""
    test: str | None = None
    """The test split's name, where the files' names don't tell."""
    encoding: str | None = None
    """Of the files that are not UTF-8, such as `cp1250`. Unset: it is guessed."""
    version: str | None = None
    """A name for data that cannot be hashed. Changing it retrains."""

    def chosen_splits(self) -> dict[str, str | None]:
        return {"train": self.train, "valid": self.valid, "test": self.test}

    @field_validator("encoding")
    @classmethod
    def _codec(cls, value: str | None) -> str | None:
        try:
            return value and b"\0\0\0\0".decode(value) and codecs.lookup(value).name
        except LookupError:
            raise ValueError("must be an encoding, such as cp1252") from None

    @field_validator("revision", "version", "train", "valid", "test", mode="before")
    @classmethod
    def _text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int | float) else value


class DataConfig(SourceConfig):
    """With neither `path` nor `hub`, the data is the generated demo pair."""

    languages: tuple[str, str] | None = None
    """Source and target: `en-de`, or a list such as `[pt-BR, en]`."""
    hold_out: Whole = Field(default=0, ge=0)
    """Moves this many training pairs, chosen by their content, into the validation split."""
    max_length: Whole = Field(default=256, ge=1)
    """Training pairs with more pieces on either side are dropped. Evaluation keeps every pair."""
    lowercase: bool = False
    """Lowercases both sides of every split, and what `translate` reads. So BLEU ignores case."""
    moses: bool = False
    """Likewise, unifies punctuation and splits it from words as Moses does. Outputs stay split."""

    @field_validator("languages", mode="before")
    @classmethod
    def _pair(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = value.split("," if "," in value else "-")
        if value is not None and not (isinstance(value, list | tuple) and len(value) == 2):
            raise ValueError("must be two languages, such as en-de or [pt-BR, en]")
        return value and tuple(str(code).strip() for code in value)


class TextConfig(SourceConfig):
    column: str | None = None
    """The column that holds the text. Unset: `text`, or the only one."""


class TokenizerConfig(Settings):
    vocab_size: Whole = Field(default=37_000, ge=270, le=1_000_000)
    """Pieces in the BPE vocabulary that both languages share, at most; 260 are reserved."""
    source_units: Annotated[Literal["pieces", "words"], AnyCase] = "pieces"
    """With `words` the encoder reads one token a word; for a rare word, its last piece."""


class TextTokenizerConfig(Settings):
    type: Annotated[Literal["bpe", "unigram", "bytes"], AnyCase] = "bpe"
    """`bpe` or `unigram`, learned from the training text; or `bytes`, a piece for each."""
    vocab_size: Whole = Field(default=32_768, ge=256, le=1_000_000)
    """Pieces in a learned vocabulary, at most; 257 are reserved."""
