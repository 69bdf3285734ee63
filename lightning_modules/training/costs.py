"""What a model costs, counted rather than timed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from lightning_modules.models.attention import observe_attention
from lightning_modules.models.layers import evaluating


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


@contextmanager
def _without_onednn() -> Iterator[None]:
    """`mkldnn.flags` would reset other flags too, and they differ between versions of torch."""
    backend: Any = torch.backends.mkldnn
    before, backend.enabled = backend.enabled, False
    try:
        yield
    finally:
        backend.enabled = before


def flops_per_token(model: nn.Module, logits: Callable[[], Tensor]) -> float:
    """Of training's matrix products per row of logits, the backward pass as twice the forward."""
    # The counter cannot see into fused kernels: ours, oneDNN's, or a plug-in's fused attention.
    with (
        evaluating(model),
        observe_attention(model),
        sdpa_kernel(SDPBackend.MATH),
        _without_onednn(),
        FlopCounterMode(display=False) as counter,
    ):
        tokens = len(logits())
    return 3 * int(counter.get_total_flops()) / tokens


def activation_bytes(model: nn.Module, forward: Callable[[], Tensor]) -> int:
    """What a forward pass keeps for the backward pass, besides the weights."""
    kept: dict[int, int] = {}

    def count(tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()
        kept[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(count, lambda x: x):
        forward()
    weights = {parameter.untyped_storage().data_ptr() for parameter in model.parameters()}
    return sum(size for address, size in kept.items() if address not in weights)
