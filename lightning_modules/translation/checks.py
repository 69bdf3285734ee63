"""Quick tests of an untrained model, for the faults that look like results."""

from collections.abc import Iterator

import torch
from torch import Tensor

from lightning_modules.models.architecture import Architecture
from lightning_modules.models.build import build_model
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import evaluating
from lightning_modules.special_tokens import PAD
from lightning_modules.training.checks import (
    VOCAB_SIZE,
    Result,
    compute_the_same,
    differs,
    idle_parameters,
    run_checks,
    some_tokens,
    with_nonzero_parameters,
)
from lightning_modules.training.config import TrainConfig


def _outputs(model: Architecture, source: Tensor, target: Tensor) -> Tensor:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # the same dropout in every call
        return model.decode(target, model.encode(source, source != PAD), source != PAD)


def _shapes(model: Architecture) -> str | None:
    output = _outputs(model, some_tokens(1, 3, 11), some_tokens(2, 3, 13))
    if output.shape != (expected := (3, 13, model.output_weight.shape[1])):
        return f"the decoder returns {list(output.shape)}, not {list(expected)}"
    return None if output.isfinite().all() else "the output is not finite"


def _future(model: Architecture) -> str | None:
    source, target = some_tokens(1, 3, 11), some_tokens(2, 3, 13)
    for training in (True, False):
        with torch.no_grad():
            before = _outputs(model.train(training), source, target)
            for cut in (1, 6, 12):
                other = torch.cat([target[:, :cut], some_tokens(3, 3, 13 - cut)], dim=1)
                if differs(before[:, :cut], _outputs(model, source, other)[:, :cut], 1e-6):
                    return f"changing the target from position {cut} on changes earlier outputs"
    return None


def _padding(model: Architecture) -> str | None:
    source, target = some_tokens(1, 3, 11), some_tokens(2, 3, 13)
    source[0, 5:], target[0, 7:] = PAD, PAD
    with evaluating(model):
        alone = _outputs(model, source[:1, :5], target[:1, :7])
        if differs(alone, _outputs(model, source, target)[:1, :7], 1e-3):
            return "a sentence's output depends on its padding, or on others in its batch"
    return None


def _cache(model: Architecture) -> str | None:
    """Two hypotheses a sentence, which swap places at every step."""
    source, target = some_tokens(1, 3, 11), some_tokens(2, 6, 13)
    source[0, 5:] = PAD
    swap, order = torch.arange(6) ^ 1, torch.arange(6)
    with evaluating(model):
        whole = _outputs(model, source.repeat_interleave(2, dim=0), target)
        state = model.start(model.encode(source, source != PAD), source != PAD)
        for position in range(target.shape[1]):
            stepped = model.step(target[order, position].view(3, 2), state).flatten(0, 1)
            if differs(whole[order, position], stepped, 1e-3):
                return (
                    f"decoding step by step differs from decoding at once, at position {position}"
                )
            state.advance(swap)
            order = order[swap]
    return None


def _gradients(model: Architecture) -> str | None:
    logits = (
        _outputs(model.train(), some_tokens(1, 3, 11), some_tokens(2, 3, 13))
        @ model.output_weight.T
    )
    return idle_parameters(model, logits)


_CHECKS = {
    "shapes": _shapes,
    "future": _future,
    "padding": _padding,
    "cache": _cache,
    "gradients": _gradients,
}


def check_model(config: ModelConfig, train: TrainConfig | None = None) -> Iterator[Result]:
    return run_checks(
        lambda: build_model(config, VOCAB_SIZE, seed=0), _CHECKS, config, train or TrainConfig()
    )


def computes_the_same(config: ModelConfig, baseline: ModelConfig) -> bool:
    """On sentences longer than most windows and tables of positions."""
    source, target = some_tokens(1, 1, 140), some_tokens(2, 1, 140)
    first, second = (
        with_nonzero_parameters(build_model(x, VOCAB_SIZE, seed=0)) for x in (config, baseline)
    )
    return compute_the_same(first, second, lambda model: _outputs(model, source, target))
