"""What the quick tests of all our untrained models share."""

from collections.abc import Callable, Iterator, Mapping

import torch
from torch import Tensor, nn

from lightning_modules.errors import SettingError, describe_exception
from lightning_modules.models.config import BUILT_IN, ModelConfig
from lightning_modules.models.parts import M, options_for
from lightning_modules.plugins import is_reference, load_class, redirect_torch_class
from lightning_modules.special_tokens import END
from lightning_modules.training.config import TrainConfig
from lightning_modules.training.optimizers import build_optimizer

VOCAB_SIZE = 50

Result = tuple[str, str | None, bool]
"""A check's name, its problem if any, and whether that would make a variant's numbers wrong."""


def some_tokens(seed: int, *shape: int) -> Tensor:
    return torch.randint(END, VOCAB_SIZE, shape, generator=torch.Generator().manual_seed(seed))


def with_nonzero_parameters(model: M) -> M:
    """With no parameter at zero, where it could hide a fault until training moves it."""
    for parameter in model.parameters():
        if parameter.is_floating_point() and not parameter.any():
            generator = torch.Generator().manual_seed(parameter.numel())
            parameter.data.normal_(0, 0.1, generator=generator)
    return model


def differs(left: Tensor, right: Tensor, tolerance: float) -> bool:
    return not bool((left - right).abs().max() <= tolerance * left.abs().max())


def idle_parameters(model: nn.Module, logits: Tensor) -> str | None:
    logits = logits.flatten(0, 1)
    torch.nn.functional.cross_entropy(logits, some_tokens(3, len(logits))).backward()
    idle = [
        name
        for name, parameter in model.named_parameters()
        if parameter.requires_grad and (parameter.grad is None or not parameter.grad.any())
    ]
    more = f" and {len(idle) - 3} more" if len(idle) > 3 else ""
    return f"no gradient reaches {', '.join(idle[:3])}{more}" if idle else None


def compute_the_same(first: M, second: M, outputs: Callable[[M], Tensor]) -> bool:
    """In outputs and in gradients."""

    def computed(model: M) -> list[Tensor]:
        output = outputs(model)
        output.backward(some_tokens(3, *output.shape).float().sin())
        gradients = [x.grad.flatten() for x in model.parameters() if x.grad is not None]
        return [output.detach(), torch.cat(gradients)]

    pairs = zip(computed(first), computed(second), (2e-5, 1e-2), strict=True)
    return all(x.shape == y.shape and not differs(x, y, limit) for x, y, limit in pairs)


def require_options_taken(model: ModelConfig, train: TrainConfig) -> None:
    parts = [*(getattr(model, part) for part in BUILT_IN), train.optimizer]
    plugins = [
        load_class(redirect_torch_class(part))
        for part in parts
        if model.options and is_reference(part)
    ]
    taken = {name for plugin in plugins for name in options_for(plugin, model.options)}
    for name in model.options:
        if name not in taken:
            classes = " or ".join(plugin.__name__ for plugin in plugins)
            key = f"model.options.{name}"
            raise SettingError(f"{key} is no argument of {classes}.", key)


def _optimizer(model: nn.Module, train: TrainConfig, config: ModelConfig) -> str | None:
    """On the gradients that the check before it left."""
    before = [x.detach().clone() for x in model.parameters()]
    build_optimizer(model, train, config.options).step(lambda: 0.0)
    if not all(x.isfinite().all() for x in model.parameters()):
        return "one step makes a parameter infinite or NaN"
    return (
        None
        if any(map(torch.Tensor.any, map(torch.ne, before, model.parameters())))
        else "a step changes no parameter"
    )


def run_checks(
    build: Callable[[], M],
    checks: Mapping[str, Callable[[M], str | None]],
    config: ModelConfig,
    train: TrainConfig,
) -> Iterator[Result]:
    """`checks` start with "shapes" and end with "gradients", whose fault only wastes time."""
    try:
        require_options_taken(config, train)
    except Exception as error:
        yield "options", describe_exception(error), True
        return
    if train.optimizer not in ("adam", "adamw"):
        checks = {**checks, "optimizer": lambda x: _optimizer(x, train, config)}
    model = None
    for name, check in checks.items():
        try:
            model = model or with_nonzero_parameters(build())
            problem, fatal = check(model), name not in ("gradients", "optimizer")
        except Exception as error:
            problem, fatal = describe_exception(error), True
        yield name, problem, fatal
        if problem and name == "shapes":
            return
