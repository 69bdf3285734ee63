"""The side of the language model task that needs torch."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path

from pytorch_lightning import LightningDataModule, LightningModule
from torch import Tensor

from ablations.records.plan import Setup
from ablations.tasks.abilities import Estimate, Finding, Size
from ablations.tasks.contract import Config, Evaluation
from ablations.tasks.host import Host
from ablations.tasks.language_model.evaluation import Evaluator
from ablations.tasks.language_model.exposure import source_usage
from ablations.tasks.language_model.inputs import (
    encoded_text_of,
    mixture_of,
    stream_shares,
    typed_config,
)
from ablations.tasks.lightning.devices import gpu_memory
from ablations.tasks.lightning.model_training import (
    findings,
    last_step_statistics,
    prepare_device,
    probed_tokens,
    time_probe_steps,
    trainer_options,
    training_costs,
)
from lightning_modules.language_model import scoring
from lightning_modules.language_model.batches import WindowSteps
from lightning_modules.language_model.checks import check_decoder, computes_the_same
from lightning_modules.language_model.config import LanguageModelConfig
from lightning_modules.language_model.model import Decoder, build_decoder
from lightning_modules.language_model.module import LanguageModel, warm_up_kernels
from lightning_modules.models.build import for_counting
from lightning_modules.plugins import load_plugins
from lightning_modules.training.checks import require_options_taken
from lightning_modules.training.costs import count_parameters, flops_per_token
from lightning_modules.training.stream import StepStream

_LONGEST_COUNTED = 256
"""Beyond it, FLOPs per token are taken to grow in a line, as attention's do."""


def _size(model: Decoder, config: LanguageModelConfig) -> Size:
    def flops(length: int) -> float:
        tokens = model.output_weight.new_zeros(1, length).long()
        return flops_per_token(model, lambda: model(tokens)[0] @ model.output_weight.T)

    context, train, half = config.model.context, config.train, _LONGEST_COUNTED // 2
    per_token = flops(min(context, _LONGEST_COUNTED))
    if context > _LONGEST_COUNTED:
        per_token += (per_token - flops(half)) * (context - _LONGEST_COUNTED) / half
    tokens = train.steps * (train.batch_tokens - train.batch_tokens % context)
    return Size(count_parameters(model), per_token * tokens)


def skeleton(config: LanguageModelConfig, vocab_size: int) -> Decoder:
    require_options_taken(config.model, config.train)
    with for_counting(config.model):
        return build_decoder(config.model, vocab_size, seed=0)


def planned_size(config: LanguageModelConfig, vocab_size: int) -> Size:
    return _size(skeleton(config, vocab_size), config)


def check_config(config: Config, baseline: Config | None) -> list[Finding]:
    return findings(
        config,
        baseline,
        lambda x: check_decoder(typed_config(x).model, typed_config(x).train),
        lambda x, y: computes_the_same(typed_config(x).model, typed_config(y).model),
    )


def probe_setup(setup: Setup, cache: Path) -> Estimate:
    """Large steps and the scoring are timed in part, and scaled up."""
    config = typed_config(setup.config)
    train, context = config.train, config.model.context
    tokens = max(probed_tokens(train), context)
    training, timed, gain = time_probe_steps(
        setup, tokens, lambda x: LanguageModelTraining(x, 0, cache)
    )
    per_step = timed * (train.batch_tokens // context) / (tokens // context)
    point, scoring_all = training.time_scoring()
    return Estimate(
        train.steps * per_step + max(8, train.steps // 1000) * point,
        scoring_all,
        count_parameters(training.module),
        gpu_memory(),
        gain,
    )


class LanguageModelTraining:
    def __init__(self, setup: Setup, seed: int, cache: Path, host: Host | None = None) -> None:
        self._host = host or Host()
        load_plugins(setup.plugins)
        self.device = prepare_device(warm_up_kernels)
        self._config, self._splits = typed_config(setup.config), setup.splits
        self._data, self._text = mixture_of(setup, cache), encoded_text_of(setup, cache)
        self._context, train = self._config.model.context, self._config.train
        self._learner = LanguageModel(self._config, self._text.vocab_size, seed)
        self._shares = stream_shares(setup.config, self._text)
        self._steps = WindowSteps(self._shares, self._context, train, seed)
        self._usage = source_usage(setup, cache)
        if setup.parent:
            self._continue_from(setup.parent, setup.seed_of_parent(seed), cache)
        self.module: LightningModule = self._learner
        self.datamodule: LightningDataModule | None = StepStream(self._steps.at)
        self.measure: Callable[[], dict[str, float]] | None = self._measure
        self.files: Mapping[str, bytes] = {"tokenizer.model": self._text.tokenizer.model}
        self.trainer_options = trainer_options(train, self.device)

    def _continue_from(self, parent: Setup, seed: int, cache: Path) -> None:
        config = typed_config(parent.config)
        shares = stream_shares(parent.config, encoded_text_of(parent, cache))
        steps = WindowSteps(shares, config.model.context, config.train, seed)
        self._steps.continue_from(steps, config.train.steps)

    def _measure(self) -> dict[str, float]:
        model, valid = self._learner.model, self._text.held_out["valid"]
        return {
            **scoring.curve_point(model, valid, self._context),
            **last_step_statistics(self._learner),
            **scoring.attention_statistics(model, valid[0], self._context),
        }

    def time_scoring(self) -> tuple[float, float]:
        """Seconds for a point of the curve, and for all evaluation sets at all contexts."""
        model, held_out = self._learner.model.to(self.device), self._text.held_out
        longest, per_token = max(held_out["valid"], key=lambda x: x.tokens), {}
        for context in {self._context, *self._config.evaluate.contexts}:
            span = range(min(longest.tokens, max(context, 2048)))
            started = time.perf_counter()
            scoring.token_losses(model, longest, span, context)
            per_token[context] = (time.perf_counter() - started) / len(span)
        watched = sum(len(span) for _, span, _ in scoring.curve_passages(held_out["valid"]))
        tokens = sum(x.tokens for x in {x for name in self._splits for x in held_out.get(name, ())})
        per_byte = longest.tokens / float(longest.segments()[:, 1].sum())
        asked = per_byte * sum(x.size for x in self._data.questions.values())
        one = per_token[self._context]
        return watched * one, tokens * sum(per_token.values()) + asked * one

    def final_weights(self) -> dict[str, Tensor]:
        return self._host.to_cpu(self._learner.averaged_weights())

    def costs(self, training_seconds: float) -> dict[str, float]:
        model, inputs = self._learner.model, self._steps.at(0).batches[0].inputs.to(self.device)
        costs = training_costs(self._learner, self.device, training_seconds, lambda: model(inputs))
        return costs | self._usage

    def size(self) -> Size:
        return _size(self._learner.model, self._config)

    def evaluate(self, weights: Mapping[str, Tensor]) -> dict[str, Evaluation]:
        model = self._learner.model.to(self.device, non_blocking=True)
        model.load_state_dict(self._host.to_device(weights, self.device))
        evaluator = Evaluator(model, self._config, self._data, self._text, self._shares)
        return {split: evaluator.evaluate(split) for split in self._splits}
