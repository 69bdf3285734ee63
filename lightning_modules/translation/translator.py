"""The LightningModule: the paper's training recipe (§5) around any architecture.

One Lightning batch is one whole update, which may take several forward passes. The rate and the
dropout masks are functions of the step, so a checkpoint needs no scheduler or random state.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from lightning_modules.models.architecture import Architecture
from lightning_modules.models.build import build_model
from lightning_modules.pieces import PAD
from lightning_modules.training.loss import smoothed_loss
from lightning_modules.translation.batches import Batch, Update
from lightning_modules.translation.config import TranslatorConfig


def decoder_outputs(model: Architecture, batch: Batch) -> Tensor:
    """[target tokens, d_model], without padding: projecting it would be wasted work."""
    real = batch.source != PAD
    hidden = model.decode(batch.target, model.encode(batch.source, real), real)
    return hidden.flatten(0, 1).index_select(0, batch.places)


class Translator(LightningModule):
    def __init__(self, config: TranslatorConfig, vocab_size: int, seed: int) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.config = config.resolved()
        self.model = build_model(self.config.model, vocab_size, seed)
        self.tokens_seen = 0
        self._averaged_steps = self.config.train.averaged_steps()
        self._weight_sums: dict[str, Tensor] = {}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=0.0, betas=(0.9, 0.98), eps=1e-9, fused=True)

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return Update([part.to(device) for part in batch.batches], batch.tokens, batch.seed)

    def training_step(self, update: Update) -> Tensor:
        """Returns the smoothed loss per token, averaged over the processes' shares."""
        optimizer, step = self.optimizers(), self.global_step + 1
        assert isinstance(optimizer, LightningOptimizer)
        optimizer.zero_grad()
        self._seed_dropout(update.seed)
        # DDP averages the processes' gradients, and each of ours is only a share of the mean.
        weight = self.trainer.world_size / update.tokens
        total = torch.zeros((), device=self.device)
        for batch in update.batches:
            with self._gradient_exchange(batch is update.batches[-1]):
                loss = weight * self._summed_loss(batch)
                self.manual_backward(loss)
            total += loss.detach()
        optimizer.optimizer.param_groups[0]["lr"] = self.config.train.rate_at(step)
        optimizer.step()
        self.tokens_seen += update.tokens
        if step in self._averaged_steps:
            for name, parameter in self.model.named_parameters():
                self._weight_sums[name] = parameter.detach() + self._weight_sums.get(name, 0)
        return total

    def averaged_weights(self) -> dict[str, Tensor]:
        """The model's final state, on the CPU."""
        means = {name: x / len(self._averaged_steps) for name, x in self._weight_sums.items()}
        # A plug-in may register one parameter under several names.
        first_names = {parameter: name for name, parameter in self.model.named_parameters()}
        aliases = self.model.named_parameters(remove_duplicate=False)
        state = self.model.state_dict() | {name: means[first_names[x]] for name, x in aliases}
        return {name: x.cpu() for name, x in state.items()}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["translator"] = {"tokens_seen": self.tokens_seen, "sums": self._weight_sums}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.tokens_seen = checkpoint["translator"]["tokens_seen"]
        self._weight_sums = checkpoint["translator"]["sums"]

    def on_train_start(self) -> None:
        self._weight_sums = {name: x.to(self.device) for name, x in self._weight_sums.items()}

    def _summed_loss(self, batch: Batch) -> Tensor:
        hidden, smoothing = decoder_outputs(self.model, batch), self.config.train.label_smoothing
        return smoothed_loss(hidden, self.model.output_weight, batch.labels, smoothing)

    def _seed_dropout(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _gradient_exchange(self, wanted: bool) -> AbstractContextManager[Any]:
        wrapper = self.trainer.model
        if isinstance(wrapper, DistributedDataParallel) and not wanted:
            return wrapper.no_sync()
        return nullcontext()
