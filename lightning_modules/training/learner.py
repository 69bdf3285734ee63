"""The LightningModule: a training recipe (paper §5) around any of our models.

One Lightning batch is one optimizer step, which may take several forward passes. The learning rate
and the dropout masks are functions of the step, so a checkpoint needs no scheduler or random state.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Generic

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import clip_grad_norm_, get_total_norm

from lightning_modules.models.parts import M
from lightning_modules.training.config import TrainConfig
from lightning_modules.training.optimizers import build_optimizer
from lightning_modules.training.steps import B, StepData, seed_dropout


class Learner(LightningModule, Generic[M, B]):
    checkpoint_key: str

    def __init__(self, model: M, recipe: TrainConfig, options: dict[str, Any]) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.model, self.recipe, self._options = model, recipe, options
        self.tokens_seen = 0
        self._unclipped_norm: Tensor | None = None
        self._averaged_steps = recipe.averaged_steps()
        self._weight_sums: dict[str, Tensor] = {}
        self.replay: Callable[[StepData[B], torch.optim.Optimizer], Tensor | None] | None = None
        """Another way to a step's loss and gradients. Where it returns None, ours is taken."""

    def summed_loss(self, batch: B) -> Tensor:
        raise NotImplementedError

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer = build_optimizer(self.model, self.recipe, self._options)
        # A plug-in may give each group its own learning rate. The schedule keeps their ratios.
        self._rate_shares = [group["lr"] / self.recipe.lr for group in optimizer.param_groups]
        return optimizer

    def training_step(self, data: StepData[B]) -> Tensor:
        """Returns the smoothed loss per token, averaged over the processes' shares."""
        optimizer, step = self.optimizers(), self.global_step + 1
        assert isinstance(optimizer, LightningOptimizer)
        total = self.replay(data, optimizer.optimizer) if self.replay else None
        if total is None:
            optimizer.zero_grad()
            total = self._accumulate(data)
        for group, share in zip(optimizer.optimizer.param_groups, self._rate_shares, strict=True):
            group["lr"] = share * self.recipe.learning_rate_at(step)
        # Lightning's autocast covers this whole method, and would round an optimizer's products.
        with torch.autocast(self.device.type, enabled=False):
            if self.recipe.clip_norm is not None:
                self._unclipped_norm = clip_grad_norm_(
                    self.parameters(), self.recipe.clip_norm, foreach=True
                )
            optimizer.step()
        self.tokens_seen += data.tokens
        if step in self._averaged_steps:
            for name, parameter in self.model.named_parameters():
                self._weight_sums[name] = parameter.detach() + self._weight_sums.get(name, 0)
        return total

    def gradient_norm(self) -> float:
        """Of the last step, before any clipping."""
        if self._unclipped_norm is not None:
            return float(self._unclipped_norm)
        return float(get_total_norm([x.grad for x in self.parameters() if x.grad is not None]))

    def averaged_weights(self) -> dict[str, Tensor]:
        """The model's final state."""
        means = {name: x / len(self._averaged_steps) for name, x in self._weight_sums.items()}
        # A plug-in may register one parameter under several names.
        first_names = {parameter: name for name, parameter in self.model.named_parameters()}
        aliases = self.model.named_parameters(remove_duplicate=False)
        return self.model.state_dict() | {name: means[first_names[x]] for name, x in aliases}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[self.checkpoint_key] = {
            "tokens_seen": self.tokens_seen,
            "sums": self._weight_sums,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.tokens_seen = checkpoint[self.checkpoint_key]["tokens_seen"]
        self._weight_sums = checkpoint[self.checkpoint_key]["sums"]

    def on_train_start(self) -> None:
        self._weight_sums = {name: x.to(self.device) for name, x in self._weight_sums.items()}

    def _accumulate(self, data: StepData[B]) -> Tensor:
        seed_dropout(data.seed, self.device)
        # DDP averages the processes' gradients, and each of ours is only a share of the mean.
        weight = self.trainer.world_size / data.tokens
        total = torch.zeros((), device=self.device)
        for batch in data.batches:
            with self._gradient_exchange(batch is data.batches[-1]):
                loss = weight * self.summed_loss(batch.to(self.device))
                self.manual_backward(loss)
            total += loss.detach()
        return total

    def _gradient_exchange(self, wanted: bool) -> AbstractContextManager[Any]:
        wrapper = self.trainer.model
        if isinstance(wrapper, DistributedDataParallel) and not wanted:
            return wrapper.no_sync()
        return nullcontext()
