"""What a language model's run starts from: its typed config and its text. It loads no torch."""

from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

from ablations.records.plan import Setup
from ablations.tasks.benchmarks import benchmarks_in
from ablations.tasks.contract import Config
from ablations.tasks.language_model.data_keys import weights_in, without_data_keys
from ablations.tasks.lightning import model_settings
from lightning_modules.data.mixture import Mixture
from lightning_modules.data.question_set import open_questions
from lightning_modules.data.text_corpus import open_text_corpus
from lightning_modules.language_model.config import LanguageModelConfig
from lightning_modules.language_model.shares import shares_of

if TYPE_CHECKING:
    from lightning_modules.language_model.tokens import EncodedText, Stream

ONE_TEXT = ""
"""The name of the only source, where a study has no `data.sources`."""
QUESTIONS = "questions"
"""Among a setup's details: the benchmarks that are multiple choice."""


def typed_config(config: Config) -> LanguageModelConfig:
    return model_settings.sectioned(LanguageModelConfig, without_data_keys(config))


def shares_in(config: Config) -> dict[str, Fraction]:
    """In the order of the sources' names."""
    return shares_of(dict(sorted(weights_in(config).items())) or {ONE_TEXT: 1})


def mixture_of(setup: Setup, cache: Path) -> Mixture:
    corpora, questions = cache / "corpora", setup.details.get(QUESTIONS, ())
    sources = zip(shares_in(setup.config), setup.source_corpora or [str(setup.corpus)], strict=True)
    benchmarks = zip(benchmarks_in(setup.config), setup.benchmark_corpora, strict=True)
    return Mixture(
        {name: open_text_corpus(corpora / folder) for name, folder in sources},
        {
            name: open_questions(corpora / x)
            if name in questions
            else open_text_corpus(corpora / x)
            for name, x in benchmarks
        },
    )


def encoded_text_of(setup: Setup, cache: Path) -> "EncodedText":
    from lightning_modules.language_model.tokens import encode_text, learn_tokenizer

    first, tokens = setup.parent or setup, cache / "tokens"
    config = typed_config(first.config).tokenizer
    tokenizer = learn_tokenizer(mixture_of(first, cache), config, tokens)
    return encode_text(mixture_of(setup, cache), tokenizer, tokens)


def stream_shares(config: Config, text: "EncodedText") -> Mapping["Stream", Fraction]:
    return {text.sources[name]: share for name, share in shares_in(config).items()}
