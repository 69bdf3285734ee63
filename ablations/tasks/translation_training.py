"""The side of the translation task that needs torch."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import LightningDataModule, LightningModule
from torch import Tensor

from ablations.plan import Setup
from ablations.tasks.interface import Evaluation, Finding, Size
from ablations.tasks.translation import corpus_of, encoded_corpus_of, nested
from lightning_modules.config import TranslatorConfig
from lightning_modules.costs import activation_bytes, count_parameters, flops_per_token, skeleton
from lightning_modules.data.datamodule import TranslationData
from lightning_modules.data.encoded import EncodedCorpus
from lightning_modules.evaluation import attention_statistics, evaluate, likelihood_counts
from lightning_modules.models.architecture import Architecture
from lightning_modules.plugins import load_class
from lightning_modules.translation import Translator
from lightning_modules.warm_up import warm_up_kernels

_WMT_LENGTH = 30
"""Pieces in a typical sentence, for counting FLOPs without the data."""


def load_plugins(setup: Setup) -> None:
    for reference, fingerprint in setup.plugins.items():
        load_class(reference, fingerprint)


def _size(model: Architecture, config: TranslatorConfig, encoded: EncodedCorpus | None) -> Size:
    lengths = [_WMT_LENGTH, _WMT_LENGTH]
    if encoded is not None:
        usable = encoded.train.within(config.data.max_length)
        sides = (encoded.train.source, encoded.train.target)
        lengths = [round(float(side.lengths[usable].mean())) for side in sides]
    tokens = config.train.steps * config.train.batch_tokens
    return Size(count_parameters(model), flops_per_token(model, *lengths) * tokens)


def planned_size(config: TranslatorConfig, encoded: EncodedCorpus | None) -> Size:
    vocab_size = len(encoded.tokenizer) if encoded else config.tokenizer.vocab_size
    return _size(skeleton(config.model, vocab_size), config, encoded)


def check_setup(setup: Setup, base: Setup | None) -> list[Finding]:
    from lightning_modules.checks import check_model, computes_the_same

    load_plugins(setup)
    model = nested(setup.config).model
    findings = [Finding(*result) for result in check_model(model)]
    if base is not None and not any(finding.problem and finding.fatal for finding in findings):
        load_plugins(base)
        changed = {key for key in setup.config if setup.config[key] != base.config[key]}
        same = all(key.startswith("model.") for key in changed) and computes_the_same(
            model, nested(base.config).model
        )
        problem = "it computes exactly what the base does" if same else None
        findings.append(Finding("differs from base", problem, fatal=False))
    return findings


class TranslationTraining:
    def __init__(self, setup: Setup, seed: int, cache: Path, device: str) -> None:
        load_plugins(setup)
        if device == "cpu":
            warm_up_kernels()
        self._config, self._splits = nested(setup.config), setup.splits
        encoded = encoded_corpus_of(setup, cache)
        self._translator = Translator(self._config, len(encoded.tokenizer), seed)
        self._data = TranslationData(corpus_of(setup, cache), encoded, self._config, seed)
        self.module: LightningModule = self._translator
        self.datamodule: LightningDataModule | None = self._data
        self.measure: Callable[[], dict[str, float]] | None = self._measure
        self.files: Mapping[str, bytes] = {"tokenizer.model": encoded.tokenizer.model}
        precision = self._config.train.precision
        native = device != "cpu" and torch.cuda.is_bf16_supported(including_emulation=False)
        mixed = precision == "bf16" or (precision == "auto" and native)
        self.trainer_options: dict[str, Any] = {
            "max_steps": self._config.train.steps,
            "precision": "bf16-mixed" if mixed else "32-true",
        }

    def _measure(self) -> dict[str, float]:
        model, valid = self._translator.model, self._data.split("valid")
        gradients = [x.grad for x in model.parameters() if x.grad is not None]
        loss, tokens = likelihood_counts(model, valid).sum(0)
        return {
            "valid_loss": float(loss / tokens),
            "lr": self._config.train.rate_at(self._translator.global_step),
            "gradient_norm": float(torch.nn.utils.get_total_norm(gradients)),
            **attention_statistics(model, valid),
        }

    def final_weights(self) -> dict[str, Tensor]:
        return self._translator.averaged_weights()

    def costs(self, training_seconds: float) -> dict[str, float]:
        batch = self._data.updates.at(0).batches[0]
        return {
            "tokens_per_second": self._translator.tokens_seen / training_seconds,
            "activation_mb": activation_bytes(self._translator.model, batch) / 1e6,
        }

    def size(self) -> Size:
        return _size(self._translator.model, self._config, self._data.encoded)

    def evaluate(self, weights: Mapping[str, Tensor], device: str) -> dict[str, Evaluation]:
        model = self._translator.model
        model.load_state_dict(weights)
        model.to(device)
        return {
            split: Evaluation(**vars(evaluate(model, self._data, split, self._config.decode)))
            for split in self._splits
        }
