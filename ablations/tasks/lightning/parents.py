"""Starting a training from its parent's weights and optimizer state."""

from collections.abc import Mapping
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn
from torch.nn.parameter import is_lazy
from torch.optim import Optimizer

from ablations.tasks.contract import Work
from ablations.tasks.lightning.weights import load_tensors
from lightning_modules.errors import InputError
from lightning_modules.training.learner import Learner


def misfit(own: Mapping[str, Any], parents: Mapping[str, Any]) -> str | None:
    """New weights are welcome. One of the parent's that has no place would be lost in silence."""
    for name, weight in parents.items():
        if name not in own:
            return f"the parent's model has {name}, which this one lacks"
        if (
            isinstance(weight, Tensor)
            and not is_lazy(own[name])
            and own[name].shape != weight.shape
        ):
            return f"{name} is {list(own[name].shape)}, but the parent's is {list(weight.shape)}"
    return None


def _names_in(optimizer: Optimizer, model: nn.Module) -> list[str]:
    names = {parameter: name for name, parameter in model.named_parameters()}
    return [names[x] for group in optimizer.param_groups for x in group["params"]]


def optimizer_state(trainer: Trainer, learner: Learner[Any, Any]) -> dict[str, Any]:
    """By name, since a variant may group its parameters in another way."""
    optimizer = trainer.optimizers[0]
    names = _names_in(optimizer, learner.model)
    return {names[number]: x for number, x in optimizer.state_dict()["state"].items()}


class FromParent(Callback):
    """Only at the start of the fit has a module made all its layers."""

    def __init__(self, work: Work) -> None:
        self._work = work

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        setup, folder = self._work.setup, self._work.parent
        assert folder is not None and setup.parent is not None
        model = pl_module.model if isinstance(pl_module, Learner) else pl_module
        weights = load_tensors(folder.weights)
        if problem := misfit(model.state_dict(), weights):
            raise InputError(f"it cannot continue from its parent: {problem}")
        if new := model.load_state_dict(weights, strict=False).missing_keys:
            self._work.warn(f"The parent has no {new[0]}, so such weights start untrained.")
        is_same = setup.config.get("train.optimizer") == setup.parent.config.get("train.optimizer")
        if isinstance(pl_module, Learner) and is_same:
            optimizer, state = trainer.optimizers[0], load_tensors(folder.optimizer)
            numbered = enumerate(_names_in(optimizer, model))
            inherited = {number: state[name] for number, name in numbered if name in state}
            optimizer.load_state_dict(optimizer.state_dict() | {"state": inherited})
