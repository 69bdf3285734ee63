"""What a model costs, counted rather than timed."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from lightning_modules.kernels import float32
from lightning_modules.models.attention import observe_attention
from lightning_modules.models.layers import evaluating


def count_parameters(model: nn.Module) -> int:
    return sum(parameter.numel() for parameter in model.parameters())


@contextmanager
def _without_fused_layers() -> Iterator[None]:
    """PyTorch's recurrent and attention layers then run as plain products, on every device."""
    backends = torch.backends
    with ExitStack() as undo:
        # Their `flags` would reset other flags too, and those differ between versions of torch.
        for library in (backends.mkldnn, backends.cudnn):
            undo.callback(setattr, library, "enabled", library.enabled)
            setattr(library, "enabled", False)  # noqa: B010
        undo.callback(backends.mha.set_fastpath_enabled, backends.mha.get_fastpath_enabled())
        backends.mha.set_fastpath_enabled(False)
        with sdpa_kernel(SDPBackend.MATH), float32.by_pytorch():
            yield


def flops_per_token(model: nn.Module, logits: Callable[[], Tensor]) -> float:
    """Of training's matrix products per row of logits, the backward pass as twice the forward."""
    # The counter cannot see into fused kernels, whether they are ours or PyTorch's.
    with (
        evaluating(model),
        observe_attention(model),
        _without_fused_layers(),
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
