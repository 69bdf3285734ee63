"""A corpus for Lightning: an endless stream of steps, and whole evaluation splits."""

from dataclasses import dataclass

import numpy as np

from lightning_modules.data.corpus import Corpus
from lightning_modules.seeds import derive_seed
from lightning_modules.training.stream import StepStream
from lightning_modules.translation.batches import (
    Batch,
    Indices,
    SentenceSteps,
    group_by_length,
    make_batch,
)
from lightning_modules.translation.config import TranslatorConfig
from lightning_modules.translation.encoded import EncodedCorpus
from lightning_modules.translation.targets import target_form

_EVALUATION_TOKENS = 2048


@dataclass(frozen=True)
class EvaluationSplit:
    """Every pair, however long or empty."""

    source_texts: list[str]
    references: list[str]
    sources: list[list[int]]
    targets: list[list[int]]
    batches: list[tuple[Indices, Batch]]


def sentence_steps(
    encoded: EncodedCorpus, config: TranslatorConfig, seed: int, left_out: Indices | None = None
) -> SentenceSteps:
    tokens = config.train.batch_tokens, config.train.micro_batch_tokens
    return SentenceSteps(encoded.train, config.data.max_length, *tokens, seed, left_out)


class TranslationData(StepStream):
    def __init__(
        self, corpus: Corpus, encoded: EncodedCorpus, config: TranslatorConfig, seed: int
    ) -> None:
        self.corpus, self.encoded, self._config, self._seed = corpus, encoded, config, seed
        self._encode_sources = encoded.tokenizer.source_encoder(config.tokenizer.source_units)
        self.steps = sentence_steps(encoded, config, seed)
        super().__init__(self.steps.at)
        self._splits: dict[str, EvaluationSplit] = {}

    def continue_after(self, seen: Indices | None) -> None:
        """An epoch of the pairs that a parent has not `seen`, and then whole ones in new orders."""
        rest = sentence_steps(self.encoded, self._config, derive_seed(self._seed, "rest"), seen)
        later = sentence_steps(self.encoded, self._config, derive_seed(self._seed, "later"))
        self._at = lambda step, *process: (
            rest.at(step, *process)
            if step < rest.per_epoch
            else later.at(step - rest.per_epoch, *process)
        )

    def split(self, name: str) -> EvaluationSplit:
        if name not in self._splits:
            self._splits[name] = self._encode(self.corpus.pairs(name))
        return self._splits[name]

    def _encode(self, pairs: list[tuple[str, str]]) -> EvaluationSplit:
        texts, references = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        encode, to_text = self.encoded.tokenizer.encode, target_form(self.corpus.languages).to_text
        sources, targets = (
            self._encode_sources(texts),
            encode([to_text(line) for line in references]),
        )
        lengths = np.array([max(map(len, pair)) + 1 for pair in zip(sources, targets, strict=True)])
        batches = [
            (group, make_batch([sources[i] for i in group], [targets[i] for i in group]))
            for group in group_by_length(lengths, _EVALUATION_TOKENS)
        ]
        return EvaluationSplit(texts, references, sources, targets, batches)
