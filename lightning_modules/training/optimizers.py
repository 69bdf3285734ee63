"""The optimizer that `train.optimizer` names."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer
from torch.overrides import TorchFunctionMode

from lightning_modules.errors import SettingError
from lightning_modules.models.parts import options_for
from lightning_modules.plugins import load_class, redirect_torch_class
from lightning_modules.training.config import TrainConfig

Group = dict[str, Any]


def _groups(parameters: list[nn.Parameter], train: TrainConfig) -> list[Group]:
    """Gains and biases never decay."""
    if not train.weight_decay:
        return [{"params": parameters}]
    groups: list[Group] = [
        {"params": [x for x in parameters if x.ndim > 1]},
        {"params": [x for x in parameters if x.ndim <= 1], "weight_decay": 0.0},
    ]
    return [group for group in groups if group["params"]]


def _settings(train: TrainConfig) -> dict[str, Any]:
    return train.model_dump(include={"lr", "betas", "eps", "weight_decay"})


class _WidenedProducts(TorchFunctionMode):
    """Muon's bfloat16 products, summed in float32 and rounded, as hardware for them does it.

    A CPU without such hardware would spend as long on them as on the rest of the step.
    """

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func in (torch.addmm, torch.Tensor.matmul) and args[0].is_cpu:
            return func(*(x.float() for x in args), **kwargs or {}).to(args[0].dtype)
        return func(*args, **kwargs or {})


class Muon(Optimizer):
    """PyTorch's Muon for the layers' matrices and AdamW for the rest, as one optimizer.

    Its steps are scaled to the size of AdamW's (Liu et al. 2025), so one `lr` serves both.
    """

    def __init__(self, model: nn.Module, train: TrainConfig) -> None:
        if not hasattr(torch.optim, "Muon"):
            message = f"muon needs torch 2.9 or later, and this is {torch.__version__}."
            raise SettingError(message, "train.optimizer")
        tables = {x.weight for x in model.modules() if isinstance(x, nn.Embedding)}
        matrices = dict.fromkeys(x for x in model.parameters() if x.ndim == 2 and x not in tables)
        rest, settings = [x for x in model.parameters() if x not in matrices], _settings(train)
        self._adamw = torch.optim.AdamW(_groups(rest, train), **settings, fused=True)
        self._muon = torch.optim.Muon(
            list(matrices), settings["lr"], train.weight_decay, adjust_lr_fn="match_rms_adamw"
        )
        super().__init__([*self._muon.param_groups, *self._adamw.param_groups], {})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        # Loading a checkpoint replaces the groups and the state, so they are lent anew.
        self._muon.param_groups, self._adamw.param_groups = (
            self.param_groups[:1],
            self.param_groups[1:],
        )
        self._muon.state = self._adamw.state = self.state
        with _WidenedProducts():
            self._muon.step()
        self._adamw.step()
        return loss


def _plugin(model: nn.Module, train: TrainConfig, options: dict[str, Any]) -> Optimizer:
    plugin, settings = load_class(redirect_torch_class(train.optimizer)), _settings(train)
    taken, defaults = options_for(plugin, settings), _settings(TrainConfig())
    for name, value in settings.items():
        key = f"train.{name}"
        if name not in taken and value != defaults[name]:
            message = f"the optimizer has no argument '{name}', so {key} would have no effect."
            raise SettingError(message, key, "train.optimizer")
        if name in taken and name in options:
            option = f"model.options.{name}"
            raise SettingError(f"the optimizer's {name} is {key}, not {option}.", option)
    built = plugin(
        _groups(list(model.parameters()), train), **taken, **options_for(plugin, options)
    )
    if not isinstance(built, Optimizer):
        message = f"{train.optimizer} must be a subclass of torch.optim.Optimizer."
        raise SettingError(message, "train.optimizer")
    return built


def build_optimizer(model: nn.Module, train: TrainConfig, options: dict[str, Any]) -> Optimizer:
    """At the peak learning rate of a resolved config."""
    if train.optimizer in ("adam", "adamw"):
        adam = torch.optim.Adam if train.optimizer == "adam" else torch.optim.AdamW
        return adam(_groups(list(model.parameters()), train), **_settings(train), fused=True)
    return Muon(model, train) if train.optimizer == "muon" else _plugin(model, train, options)
