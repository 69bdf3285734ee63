"""The `data` and `tokenizer` sections."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from lightning_modules.settings import AnyCase, Real, Settings, Whole


def _codec(value: Any) -> str | None:
    try:
        return (b"\0\0\0\0".decode(value) and codecs.lookup(value).name) if value else None
    except (LookupError, TypeError):
        raise ValueError("must be an encoding, such as cp1252") from None


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Encoding = Annotated[str | None, BeforeValidator(_codec)]
Name = Annotated[str | None, BeforeValidator(_as_text)]
Columns = Annotated[tuple[str, ...] | None, BeforeValidator(_listed)]


class SourceConfig(Settings):
    """With neither `path` nor `hub`, the data is generated."""

    path: str | None = None
    """A corpus on disk: a folder or one file."""
    hub: str | None = None
    """A data set on the Hugging Face Hub, such as `wmt/wmt14`."""
    config: str | None = None
    """The Hub data set's configuration, such as `de-en`."""
    revision: Name = None
    """The Hub data set's branch, tag or commit."""
    train: Name = None
    """The training split's name, where the files' names don't tell."""
    valid: Name = None
    """The validation split's name, where the files' names don't tell."""
    test: Name = None
    """The test split's name, where the files' names don't tell."""
    encoding: Encoding = None
    """Of the files that are not UTF-8, such as `cp1250`. Unset: it is guessed."""
    version: Name = None
    """A name for data that cannot be hashed. Changing it retrains."""

    def chosen_splits(self) -> dict[str, str | None]:
        return {"train": self.train, "valid": self.valid, "test": self.test}


class DataConfig(SourceConfig):
    """With neither `path` nor `hub`, the data is the generated demo pair."""

    languages: tuple[str, str] | None = None
    """Source and target: `en-de`, or a list such as `[pt-BR, en]`."""
    hold_out: Whole = Field(default=0, ge=0)
    """Moves this many training pairs, chosen by their content, into the validation split."""
    max_length: Whole = Field(default=256, ge=1)
    """Training pairs with more tokens on either side are dropped. Evaluation keeps every pair."""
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


class TextSourceConfig(TextConfig):
    """One of a mixture's sources."""

    demo: Annotated[Literal["english", "invented", "sums"], AnyCase] | None = None
    """Generated text, in place of `path` or `hub`: `english`, `invented` or `sums`."""


class MixtureConfig(Settings):
    sources: dict[str, TextSourceConfig] = {}
    """Named texts, in place of `data.path`: each a path, or a mapping with the keys of `data`."""
    mix: dict[str, Annotated[Real, Field(ge=0)]] = {}
    """Each source's weight, for its share of the training tokens. Unset: 1 for each."""


class BenchmarkConfig(Settings):
    path: str | None = None
    """A file of text or of questions, or a folder of files of questions."""
    hub: str | None = None
    """A data set on the Hugging Face Hub."""
    config: Name = None
    """The Hub data set's configuration."""
    revision: Name = None
    """The Hub data set's branch, tag or commit."""
    split: Name = None
    """The Hub data set's split. Unset: `test`, or else `validation`, or else its only one."""
    encoding: Encoding = None
    """Of a file that is not UTF-8. Unset: `data.encoding`."""
    column: str | None = None
    """The column that holds a text benchmark. Unset: `data.column`."""
    context: Columns = None
    """The columns that precede each choice, joined by line ends. `[]` for none."""
    choices: Columns = None
    """A column that lists the choices, or a column for each."""
    answer: str | None = None
    """The column that tells the right choice."""
    answers: Annotated[Literal["text", "label", "from 0", "from 1", "first"], AnyCase] | None = None
    """An answer is the choice's `text`, its `label`, or its number `from 0` or `from 1`. With
    `first`, the first choice is always right. Unset: the one that fits every row."""
    group: str | None = None
    """The column whose groups of questions are resampled whole."""


class TokenizerConfig(Settings):
    vocab_size: Whole = Field(default=37_000, ge=270, le=1_000_000)
    """Subwords in the BPE vocabulary that both languages share, at most; 260 are reserved."""
    source_units: Annotated[Literal["pieces", "words"], AnyCase] = "pieces"
    """With `words` the encoder reads one token a word; for a rare word, its last subword."""


class TextTokenizerConfig(Settings):
    type: Annotated[Literal["bpe", "unigram", "bytes"], AnyCase] = "bpe"
    """`bpe` or `unigram`, learned from the training text; or `bytes`, a token for each."""
    vocab_size: Whole = Field(default=32_768, ge=256, le=1_000_000)
    """Tokens in a learned vocabulary, at most; 257 are reserved."""
