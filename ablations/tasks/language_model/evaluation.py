"""A trained language model's scores on held-out text and on questions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from ablations.records.results import CHANCE
from ablations.tasks.contract import Evaluation
from ablations.tasks.language_model.metrics import scorer
from ablations.tasks.reported_metrics import group_counts
from lightning_modules.data.mixture import Mixture
from lightning_modules.language_model import choices, scoring
from lightning_modules.language_model.config import LanguageModelConfig
from lightning_modules.language_model.model import Decoder
from lightning_modules.language_model.prompts import one_line, prompts
from lightning_modules.language_model.sampling import continuation
from lightning_modules.language_model.tokens import EncodedText, Stream
from lightning_modules.metrics import Counts

_SAMPLE_TOKENS = 32


def _by_metric(counts: Counts, suffix: str = "") -> dict[str, Counts]:
    """From nats, tokens and bytes."""
    return {f"bits_per_byte{suffix}": counts[..., [0, 2]], f"perplexity{suffix}": counts[..., :2]}


def _scores(totals: Mapping[str, Counts]) -> dict[str, float]:
    with np.errstate(over="ignore"):
        return {name: float(score(x)) for name, x in totals.items() if (score := scorer(name))}


@dataclass(frozen=True)
class Evaluator:
    model: Decoder
    config: LanguageModelConfig
    data: Mixture
    text: EncodedText
    shares: Mapping[Stream, Fraction]
    _scored: dict[tuple[Stream, int], Counts] = field(default_factory=dict)
    """A source's held-out text is in a split, and may be a benchmark too."""

    def evaluate(self, name: str) -> Evaluation:
        return self._on_questions(name) if name in self.data.questions else self._on_text(name)

    def _likelihoods(self, name: str, context: int) -> Counts:
        streams = self.text.held_out[name]
        for stream in streams:
            if (stream, context) not in self._scored:
                counts = scoring.likelihood_counts(self.model, stream, context)
                self._scored[stream, context] = counts
        return np.concatenate([self._scored[stream, context] for stream in streams])

    def _on_text(self, name: str) -> Evaluation:
        context, tokenizer = self.config.model.context, self.text.tokenizer
        counts = _by_metric(self._likelihoods(name, context))
        for further in self.config.evaluate.contexts:
            counts |= _by_metric(self._likelihoods(name, further), f"_{further}")
        samples = [
            continuation(self.model, tokenizer, prompt, _SAMPLE_TOKENS, context, seed=number)
            for number, (prompt, _) in enumerate(prompts(self.data.held_out[name]))
        ]
        by_frequency = scoring.frequency_counts(self.shares, self.text.held_out[name])
        return Evaluation(
            metrics=_scores({metric: x.sum(0) for metric, x in counts.items()}),
            counts=counts | group_counts(self.data.groups(name)),
            outputs=list(map(one_line, samples)),
            trivial={} if self._has_left_out_source(name) else _scores(_by_metric(by_frequency)),
        )

    def _has_left_out_source(self, name: str) -> bool:
        """A sound model may do worse than token frequencies on text that it never trained on."""
        sources = self.data.sources.items()
        left_out = [x for source, x in sources if not self.shares[self.text.sources[source]]]
        return any(text.corpus in left_out for text in self.data.held_out[name])

    def _on_questions(self, name: str) -> Evaluation:
        questions, tokenizer = self.data.questions[name].questions(), self.text.tokenizer
        found = choices.log_likelihoods(
            self.model, questions, tokenizer.encode, tokenizer.line_end, self.config.model.context
        )
        counts = {
            metric: np.column_stack([values, np.ones(len(values))])
            for metric, values in choices.question_scores(questions, found).items()
        }
        return Evaluation(
            metrics=_scores({metric: x.sum(0) for metric, x in counts.items()}),
            counts=counts | group_counts(self.data.groups(name)),
            trivial={CHANCE: float(np.mean([1 / len(x.choices) for x in questions]))},
        )
