"""From a config and a seed to a model."""

from contextlib import nullcontext

import torch

from lightning_modules.errors import InputError
from lightning_modules.models.architecture import Architecture
from lightning_modules.models.config import BUILT_IN, ModelConfig
from lightning_modules.plugins import load_class
from lightning_modules.seeds import derive_seed


def build_model(config: ModelConfig, vocab_size: int, seed: int) -> Architecture:
    """Our layers start from values that depend on the seed and their name alone.

    So two rows share the initial weights of every layer they share. A plug-in's own layers keep
    what its constructor gave them, which depends on the seed.
    """
    config = config.resolved()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, "constructors"))
        model = load_class(config.reference("architecture"))(config, vocab_size)
        if not isinstance(model, Architecture):
            raise InputError(
                f"{config.architecture} must be a subclass of lightning_modules.Architecture"
            )
        for name, layer in model.named_modules():
            ours = type(layer).__module__.startswith("lightning_modules.")
            if ours and hasattr(layer, "reset_parameters"):
                torch.default_generator.manual_seed(derive_seed(seed, name))
                layer.reset_parameters()
    return model


def skeleton(config: ModelConfig, vocab_size: int) -> Architecture:
    """A model to count on. Built-in parts need no memory for that; plug-ins may read values."""
    built_in = all(getattr(config, part) in names for part, names in BUILT_IN.items())
    # The meta device is slow, so it pays for wide models only.
    with torch.device("meta") if built_in and config.d_model > 256 else nullcontext():
        return build_model(config, vocab_size, seed=0)
