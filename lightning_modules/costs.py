"""What a model costs, counted rather than timed."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from lightning_modules.data.batches import Batch, make_batch
from lightning_modules.evaluation import evaluating
from lightning_modules.models.architecture import Architecture
from lightning_modules.models.attention import observe_attention
from lightning_modules.models.build import build_model
from lightning_modules.models.config import BUILT_IN, ModelConfig
from lightning_modules.pieces import END
from lightning_modules.translation import decoder_outputs


def skeleton(config: ModelConfig, vocab_size: int) -> Architecture:
    """A model to count on. Built-in parts need no memory for that; plug-ins may read values."""
    built_in = all(getattr(config, part) in names for part, names in BUILT_IN.items())
    # The meta device is slow, so it pays for wide models only.
    with torch.device("meta") if built_in and config.d_model > 256 else nullcontext():
        return build_model(config, vocab_size, seed=0)


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


def flops_per_token(model: Architecture, source_length: int, target_length: int) -> float:
    """Of training's matrix products per target token, the backward pass as twice the forward."""
    batch = make_batch([[END] * source_length], [[END] * target_length]).to(model.device)
    # The counter cannot see into fused kernels, ours or oneDNN's.
    with (
        evaluating(model),
        observe_attention(model),
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        FlopCounterMode(display=False) as counter,
    ):
        torch.mm(decoder_outputs(model, batch), model.output_weight.T)
    return 3 * int(counter.get_total_flops()) / len(batch.labels)


def activation_bytes(model: Architecture, batch: Batch) -> int:
    """What a forward pass keeps for the backward pass, besides the weights."""
    kept: dict[int, int] = {}

    def count(tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()
        kept[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(count, lambda x: x):
        decoder_outputs(model, batch.to(model.device))
    weights = {parameter.untyped_storage().data_ptr() for parameter in model.parameters()}
    return sum(size for address, size in kept.items() if address not in weights)
