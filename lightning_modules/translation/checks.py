"""Quick tests of an untrained model, for the faults that look like results."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from lightning_modules.errors import describe_exception
from lightning_modules.models.architecture import Architecture
from lightning_modules.models.build import build_model
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import evaluating
from lightning_modules.pieces import END, PAD

_PIECES = 50


def _tokens(seed: int, *shape: int) -> Tensor:
    return torch.randint(END, _PIECES, shape, generator=torch.Generator().manual_seed(seed))


def _stirred(config: ModelConfig) -> Architecture:
    """With no parameter at zero, where it could hide a fault until training moves it."""
    model = build_model(config, _PIECES, seed=0)
    for parameter in model.parameters():
        if parameter.is_floating_point() and not parameter.any():
            parameter.data.normal_(
                0, 0.1, generator=torch.Generator().manual_seed(parameter.numel())
            )
    return model


def _outputs(model: Architecture, source: Tensor, target: Tensor) -> Tensor:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # the same dropout in every call
        return model.decode(target, model.encode(source, source != PAD), source != PAD)


def _differs(left: Tensor, right: Tensor, tolerance: float) -> bool:
    return not bool((left - right).abs().max() <= tolerance * left.abs().max())


def _shapes(model: Architecture) -> str | None:
    output = _outputs(model, _tokens(1, 3, 11), _tokens(2, 3, 13))
    if output.shape != (expected := (3, 13, model.output_weight.shape[1])):
        return f"the decoder returns {list(output.shape)}, not {list(expected)}"
    return None if output.isfinite().all() else "the output is not finite"


def _future(model: Architecture) -> str | None:
    source, target = _tokens(1, 3, 11), _tokens(2, 3, 13)
    for training in (True, False):
        with torch.no_grad():
            before = _outputs(model.train(training), source, target)
            for cut in (1, 6, 12):
                other = torch.cat([target[:, :cut], _tokens(3, 3, 13 - cut)], dim=1)
                if _differs(before[:, :cut], _outputs(model, source, other)[:, :cut], 1e-6):
                    return f"changing the target from position {cut} on changes earlier outputs"
    return None


def _padding(model: Architecture) -> str | None:
    source, target = _tokens(1, 3, 11), _tokens(2, 3, 13)
    source[0, 5:], target[0, 7:] = PAD, PAD
    with evaluating(model):
        alone = _outputs(model, source[:1, :5], target[:1, :7])
        if _differs(alone, _outputs(model, source, target)[:1, :7], 1e-3):
            return "a sentence's output depends on its padding, or on others in its batch"
    return None


def _cache(model: Architecture) -> str | None:
    """Two hypotheses a sentence, which swap places at every step."""
    source, target = _tokens(1, 3, 11), _tokens(2, 6, 13)
    source[0, 5:] = PAD
    swap, order = torch.arange(6) ^ 1, torch.arange(6)
    with evaluating(model):
        whole = _outputs(model, source.repeat_interleave(2, dim=0), target)
        state = model.start(model.encode(source, source != PAD), source != PAD)
        for position in range(target.shape[1]):
            stepped = model.step(target[order, position].view(3, 2), state).flatten(0, 1)
            if _differs(whole[order, position], stepped, 1e-3):
                return (
                    f"decoding step by step differs from decoding at once, at position {position}"
                )
            state.advance(swap)
            order = order[swap]
    return None


def _gradients(model: Architecture) -> str | None:
    logits = _outputs(model.train(), _tokens(1, 3, 11), _tokens(2, 3, 13)) @ model.output_weight.T
    torch.nn.functional.cross_entropy(logits.flatten(0, 1), _tokens(3, 39)).backward()
    idle = [
        name
        for name, parameter in model.named_parameters()
        if parameter.requires_grad and (parameter.grad is None or not parameter.grad.any())
    ]
    more = f" and {len(idle) - 3} more" if len(idle) > 3 else ""
    return f"no gradient reaches {', '.join(idle[:3])}{more}" if idle else None


# A fatal problem makes a row's numbers wrong; any other only wastes its time.
_CHECKS: dict[str, tuple[Callable[[Architecture], str | None], bool]] = {
    "shapes": (_shapes, True),
    "future": (_future, True),
    "padding": (_padding, True),
    "cache": (_cache, True),
    "gradients": (_gradients, False),
}


def check_model(config: ModelConfig) -> Iterator[tuple[str, str | None, bool]]:
    """Each check's name, its problem if any, and whether that is fatal."""
    model = None
    for name, (check, fatal) in _CHECKS.items():
        try:
            model = model or _stirred(config)
            problem = check(model)
        except Exception as error:
            problem, fatal = describe_exception(error), True
        yield name, problem, fatal
        if problem and name == "shapes":
            return


def computes_the_same(config: ModelConfig, base: ModelConfig) -> bool:
    """In outputs and gradients, on sentences longer than most windows and tables of positions."""

    def computed(model: Architecture) -> list[Tensor]:
        output = _outputs(model, _tokens(1, 1, 140), _tokens(2, 1, 140))
        output.backward(_tokens(3, *output.shape).float().sin())
        gradients = [x.grad.flatten() for x in model.parameters() if x.grad is not None]
        return [output.detach(), torch.cat(gradients)]

    pairs = zip(computed(_stirred(config)), computed(_stirred(base)), (2e-5, 1e-2), strict=True)
    return all(x.shape == y.shape and not _differs(x, y, limit) for x, y, limit in pairs)
