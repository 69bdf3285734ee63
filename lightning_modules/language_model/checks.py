"""Quick tests of an untrained language model, for the faults that look like results."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from lightning_modules.language_model.config import DecoderConfig
from lightning_modules.language_model.model import Decoder, build_decoder
from lightning_modules.models.architecture import DecoderState
from lightning_modules.models.layers import evaluating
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

_LONGEST = 140
"""Beyond most windows and tables of positions, and still quick."""


def _outputs(model: Decoder, tokens: Tensor) -> Tensor:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # the same dropout in every call
        output: Tensor = model(tokens)
    return output


def _shapes(tokens: Tensor, model: Decoder) -> str | None:
    output = _outputs(model, tokens)
    if output.shape != (expected := (*tokens.shape, model.output_weight.shape[1])):
        return f"the model returns {list(output.shape)}, not {list(expected)}"
    return None if output.isfinite().all() else "the output is not finite"


def _future(tokens: Tensor, model: Decoder) -> str | None:
    length, others = tokens.shape[1], some_tokens(3, *tokens.shape)
    for training in (True, False):
        with torch.no_grad():
            before = _outputs(model.train(training), tokens)
            for cut in sorted({1, length // 2, length - 1} - {0}):
                after = _outputs(model, torch.cat([tokens[:, :cut], others[:, cut:]], dim=1))
                if differs(before[:, :cut], after[:, :cut], 1e-5):
                    return f"changing the text from position {cut} on changes earlier outputs"
    return None


def _padding(tokens: Tensor, model: Decoder) -> str | None:
    """A split's last window is shorter than the others, and alone."""
    length = tokens.shape[1] // 2 + 1
    with evaluating(model):
        if differs(
            _outputs(model, tokens[1:, :length]), _outputs(model, tokens)[1:, :length], 1e-3
        ):
            return "a window's output depends on its length, or on others in its batch"
    return None


def _cache(tokens: Tensor, model: Decoder) -> str | None:
    """A prompt at once, then token by token."""
    tokens, cache = tokens[:, :13], DecoderState()
    with evaluating(model):
        whole = _outputs(model, tokens)
        for part in [tokens[:, :5], *(x[:, None] for x in tokens.T[5:])]:
            at = cache.position
            if differs(whole[:, at : at + part.shape[1]], model(part, cache), 1e-3):
                return f"decoding step by step differs from decoding at once, at position {at}"
    return None


def _gradients(tokens: Tensor, model: Decoder) -> str | None:
    return idle_parameters(model, _outputs(model.train(), tokens) @ model.output_weight.T)


_CHECKS = {
    "shapes": _shapes,
    "future": _future,
    "padding": _padding,
    "cache": _cache,
    "gradients": _gradients,
}


def check_decoder(config: DecoderConfig, train: TrainConfig) -> Iterator[Result]:
    tokens = some_tokens(1, 2, min(config.context, _LONGEST))
    checks = {name: partial(check, tokens) for name, check in _CHECKS.items()}
    return run_checks(lambda: build_decoder(config, VOCAB_SIZE, seed=0), checks, config, train)


def computes_the_same(config: DecoderConfig, baseline: DecoderConfig) -> bool:
    if (config.context, config.window, config.max_positions) != (
        baseline.context,
        baseline.window,
        baseline.max_positions,
    ):
        return False  # they may differ only beyond the length that is tried
    tokens = some_tokens(1, 1, min(config.context, _LONGEST))
    first, second = (
        with_nonzero_parameters(build_decoder(x, VOCAB_SIZE, seed=0)) for x in (config, baseline)
    )
    return compute_the_same(first, second, lambda model: _outputs(model, tokens))
