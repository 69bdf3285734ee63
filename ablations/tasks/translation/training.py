"""The side of the translation task that needs torch."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from pytorch_lightning import LightningDataModule, LightningModule
from torch import Tensor

from ablations.records.plan import Setup
from ablations.tasks.abilities import Estimate, Finding, Size
from ablations.tasks.contract import Config, Evaluation
from ablations.tasks.host import Host
from ablations.tasks.lightning.devices import gpu_memory
from ablations.tasks.lightning.model_settings import same_data
from ablations.tasks.lightning.model_training import (
    findings,
    last_step_statistics,
    prepare_device,
    probed_tokens,
    time_probe_steps,
    trainer_options,
    training_costs,
)
from ablations.tasks.reported_metrics import group_counts
from ablations.tasks.translation.inputs import corpus_of, encoded_corpus_of, typed_config
from lightning_modules.models.architecture import Architecture
from lightning_modules.models.build import skeleton
from lightning_modules.models.layers import evaluating
from lightning_modules.plugins import load_plugins
from lightning_modules.special_tokens import END
from lightning_modules.training.checks import require_options_taken
from lightning_modules.training.costs import count_parameters, flops_per_token
from lightning_modules.translation.batches import Indices, make_batch
from lightning_modules.translation.checks import check_model, computes_the_same
from lightning_modules.translation.config import TranslatorConfig
from lightning_modules.translation.datamodule import TranslationData, sentence_steps
from lightning_modules.translation.encoded import EncodedCorpus
from lightning_modules.translation.evaluation import (
    attention_statistics,
    evaluate,
    likelihood_counts,
)
from lightning_modules.translation.search import search
from lightning_modules.translation.targets import target_form
from lightning_modules.translation.translator import Translator, decoder_outputs
from lightning_modules.translation.warm_up import warm_up_kernels

_USUAL_EXTRA_LENGTH = 4
_WMT_LENGTH = 30
"""Tokens in a typical sentence, for counting FLOPs without the data."""


def sentence_flops(model: Architecture, source_length: int, target_length: int) -> float:
    """Per target token."""
    batch = make_batch([[END] * source_length], [[END] * target_length]).to(model.device)
    return flops_per_token(model, lambda: decoder_outputs(model, batch) @ model.output_weight.T)


def _size(model: Architecture, config: TranslatorConfig, encoded: EncodedCorpus | None) -> Size:
    lengths = [_WMT_LENGTH, _WMT_LENGTH]
    if encoded is not None:
        usable = encoded.train.within(config.data.max_length)
        sides = (encoded.train.source, encoded.train.target)
        lengths = [round(float(side.lengths[usable].mean())) for side in sides]
    tokens = config.train.steps * config.train.batch_tokens
    return Size(count_parameters(model), sentence_flops(model, *lengths) * tokens)


def planned_size(config: TranslatorConfig, encoded: EncodedCorpus | None) -> Size:
    require_options_taken(config.model, config.train)
    vocab_size = len(encoded.tokenizer) if encoded else config.tokenizer.vocab_size
    return _size(skeleton(config.model, vocab_size), config, encoded)


def check_config(config: Config, baseline: Config | None) -> list[Finding]:
    return findings(
        config,
        baseline,
        lambda x: check_model(typed_config(x).model, typed_config(x).train),
        lambda x, y: computes_the_same(typed_config(x).model, typed_config(y).model),
    )


def _curve_stride(config: TranslatorConfig) -> int:
    """Held-out pairs are there for the verdict. A curve does with a sample of them."""
    return 1 + config.data.hold_out // 1000


def probe_setup(setup: Setup, cache: Path) -> Estimate:
    """Large steps and large evaluation splits are timed in part, and scaled up."""
    train = typed_config(setup.config).train
    tokens = probed_tokens(train)
    training, timed, gain = time_probe_steps(
        setup, tokens, lambda x: TranslationTraining(x, 0, cache)
    )
    per_step = timed * train.batch_tokens / tokens
    validating, searching = training.time_evaluation(training.device)
    validations = max(8, train.steps // 1000) / _curve_stride(typed_config(setup.config))
    sizes = corpus_of(setup, cache).sizes
    return Estimate(
        train.steps * per_step + validations * sizes["valid"] * validating,
        sum(sizes[split] for split in setup.splits) * (validating + searching),
        count_parameters(training.module),
        gpu_memory(),
        gain,
    )


def _seen_by_the_parent(setup: Setup, seed: int, encoded: EncodedCorpus) -> Indices | None:
    if not (setup.parent and same_data(setup, setup.parent)):
        return None
    config = typed_config(setup.parent.config)
    steps = sentence_steps(encoded, config, setup.seed_of_parent(seed))
    return steps.seen_in_last_epoch(config.train.steps)


class TranslationTraining:
    def __init__(self, setup: Setup, seed: int, cache: Path, host: Host | None = None) -> None:
        self._host = host or Host()
        load_plugins(setup.plugins)
        self.device = device = prepare_device(warm_up_kernels)
        self._config, self._splits = typed_config(setup.config), setup.splits
        encoded = encoded_corpus_of(setup, cache)
        self._translator = Translator(self._config, len(encoded.tokenizer), seed)
        self._data = TranslationData(corpus_of(setup, cache), encoded, self._config, seed)
        if setup.parent:
            self._data.continue_after(_seen_by_the_parent(setup, seed, encoded))
        self.module: LightningModule = self._translator
        self.datamodule: LightningDataModule | None = self._data
        self.measure: Callable[[], dict[str, float]] | None = self._measure
        self.files: Mapping[str, bytes] = {"tokenizer.model": encoded.tokenizer.model}
        self.trainer_options = trainer_options(self._config.train, device)

    def _measure(self) -> dict[str, float]:
        model, valid = self._translator.model, self._data.split("valid")
        sample = replace(valid, batches=valid.batches[:: _curve_stride(self._config)])
        loss, tokens = likelihood_counts(model, sample).sum(0)
        return {
            "valid_loss": float(loss / tokens),
            **last_step_statistics(self._translator),
            **attention_statistics(model, valid),
        }

    def time_evaluation(self, device: str) -> tuple[float, float]:
        """Seconds per sentence for its likelihood, and for searching and scoring its output."""
        model, valid = self._translator.model.to(device), self._data.split("valid")
        group, batch = middle = valid.batches[len(valid.batches) // 2]
        if device == "cpu":
            group = group[: max(4, 10**8 // count_parameters(model))]
        sources = [valid.sources[n] for n in group]
        references = [valid.references[n] for n in group]
        started = time.perf_counter()
        likelihood_counts(model, replace(valid, batches=[middle]))
        validated = time.perf_counter()
        # An untrained model would write until the limit; a trained one stops near here.
        decode = self._config.decode.model_copy(update={"extra_length": _USUAL_EXTRA_LENGTH})
        with evaluating(model):
            outputs = map(self._data.encoded.tokenizer.decode, search(model, sources, decode))
        scorer = target_form(self._data.corpus.languages).scorer(
            references, str(decode.bleu_tokenizer)
        )
        scorer.count(list(outputs))
        return (validated - started) / len(batch.source), (time.perf_counter() - validated) / len(
            group
        )

    def final_weights(self) -> dict[str, Tensor]:
        return self._host.to_cpu(self._translator.averaged_weights())

    def costs(self, training_seconds: float) -> dict[str, float]:
        learner, batch = self._translator, self._data.steps.at(0).batches[0]
        return training_costs(
            learner,
            self.device,
            training_seconds,
            lambda: decoder_outputs(learner.model, batch.to(learner.model.device)),
        )

    def size(self) -> Size:
        return _size(self._translator.model, self._config, self._data.encoded)

    def evaluate(self, weights: Mapping[str, Tensor]) -> dict[str, Evaluation]:
        model = self._translator.model.to(self.device, non_blocking=True)
        model.load_state_dict(self._host.to_device(weights, self.device))
        return {split: self._evaluate(model, split) for split in self._splits}

    def _evaluate(self, model: Architecture, split: str) -> Evaluation:
        scores = evaluate(model, self._data, split, self._config.decode, self._host.compute)
        counts = {**scores.counts, **group_counts(self._data.corpus.groups.get(split))}
        return Evaluation(**vars(replace(scores, counts=counts)))
