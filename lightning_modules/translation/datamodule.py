"""A corpus for Lightning: an endless stream of steps, and whole evaluation splits."""

from dataclasses import dataclass

import numpy as np

from lightning_modules.data.corpus import Corpus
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


class TranslationData(StepStream):
    def __init__(
        self, corpus: Corpus, encoded: EncodedCorpus, config: TranslatorConfig, seed: int
    ) -> None:
        self.corpus, self.encoded = corpus, encoded
        self._encode_sources = encoded.tokenizer.source_encoder(config.tokenizer.source_units)
        train = config.train
        self.steps = SentenceSteps(
            encoded.train,
            config.data.max_length,
            train.batch_tokens,
            train.micro_batch_tokens,
            seed,
        )
        super().__init__(self.steps.at)
        self._splits: dict[str, EvaluationSplit] = {}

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
