"""From a config and a seed to a model."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from lightning_modules.models.architecture import Architecture
from lightning_modules.models.config import BUILT_IN, ModelConfig
from lightning_modules.models.parts import M, build_part
from lightning_modules.plugins import is_reference
from lightning_modules.seeds import derive_seed


def seeded(construct: Callable[[], M], seed: int) -> M:
    """Our layers start from values that depend on the seed and their name alone.

    So two variants share the initial weights of every layer they share. A plug-in's own layers keep
    what its constructor gave them, which depends on the seed.
    """
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, "constructors"))
        model = construct()
        for name, layer in model.named_modules():
            ours = type(layer).__module__.startswith("lightning_modules.")
            if ours and hasattr(layer, "reset_parameters"):
                torch.default_generator.manual_seed(derive_seed(seed, name))
                layer.reset_parameters()
    return model


def build_model(config: ModelConfig, vocab_size: int, seed: int) -> Architecture:
    config = config.resolved()
    return seeded(lambda: build_part(config, "architecture", Architecture, vocab_size), seed)


def for_counting(config: ModelConfig) -> AbstractContextManager[Any]:
    """Built-in parts need no memory to be counted; plug-ins may read values."""
    built_in = not any(is_reference(getattr(config, part)) for part in BUILT_IN)
    # The meta device is slow, so it pays for wide models only.
    return torch.device("meta") if built_in and config.d_model > 256 else nullcontext()


def skeleton(config: ModelConfig, vocab_size: int) -> Architecture:
    with for_counting(config):
        return build_model(config, vocab_size, seed=0)
