"""Steps as replayed graphs: one for the passes of each padded shape, and one for Adam.

A graph repeats its kernels on the same addresses, so whatever varies is copied into tensors that
stay: the batch, the loss's weight and the learning rate.
"""

from collections.abc import Callable, Sequence
from typing import Any, Generic

import torch
from torch import Tensor, nn

from lightning_modules.errors import describe_exception
from lightning_modules.kernels import gpu
from lightning_modules.training.cuda_graphs.streams import Graphs
from lightning_modules.training.side_effects import Snapshot
from lightning_modules.training.steps import B, StepData, seed_dropout

Shape = tuple[torch.Size, ...]

_ADAMS = (torch.optim.Adam, torch.optim.AdamW)
_ALIGNED = 4
"""Fused kernels read this many numbers at once, if a tensor starts at a multiple of it."""


class Uncapturable(Exception):
    """Raised before the step has changed anything."""


class _AdamStep:
    """Takes the place of the optimizer's `step`, whose state stays that of a plain run."""

    def __init__(self, adam: torch.optim.Optimizer, graphs: Graphs, device: torch.device) -> None:
        self._groups, self._plain, self._graphs = adam.param_groups, adam.step, graphs
        self._rates = [torch.zeros((), device=device) for _ in self._groups]
        self._replay: Callable[[], None] | None = None

    def __call__(self, closure: Callable[[], Any] = lambda: None) -> None:
        closure()
        for rate, group in zip(self._rates, self._groups, strict=True):
            rate.fill_(group["lr"])
        if self._replay:
            self._replay()
        else:
            self._step(capturing=False)  # which makes the moments, outside the graph
            self._replay = self._graphs.record(lambda: self._step(capturing=True))

    def _step(self, capturing: bool) -> None:
        before = [group["lr"] for group in self._groups]
        for rate, group in zip(self._rates, self._groups, strict=True):
            group.update(lr=rate, capturable=capturing)
        self._plain()
        for value, group in zip(before, self._groups, strict=True):
            group.update(lr=value, capturable=False)


class Replays(Generic[B]):
    def __init__(
        self,
        model: nn.Module,
        summed_loss: Callable[[B], Tensor],
        optimizer: torch.optim.Optimizer,
        graphs: Graphs,
    ) -> None:
        self._model, self._summed_loss, self._graphs = model, summed_loss, graphs
        self._parameters = [x for x in model.parameters() if x.requires_grad]
        sizes = [x.numel() + -x.numel() % _ALIGNED for x in self._parameters]
        self._sums = self._parameters[0].new_zeros(sum(sizes) + 1)
        """Every gradient and then the loss, so that one call clears them."""
        self._places = self._sums[:-1].split(sizes)
        self._weight, self._total = self._sums.new_zeros(()), self._sums[-1]
        self._device, self._optimizer = self._total.device, optimizer
        self._passes: dict[Shape, tuple[B, Callable[[], None]]] = {}
        self._used: list[bool] | None = None
        self._gradients: list[Tensor] = []

    def accumulate(self, data: StepData[B], most_tokens: int) -> Tensor:
        """Leaves the gradients of the loss per token in the parameters, and returns that loss."""
        self._graphs.use_own_generator()
        batches = [batch.padded(most_tokens) for batch in data.batches]
        for batch in batches:
            if _shape(batch) not in self._passes:
                self._capture(batch.to(self._device))
        seed_dropout(data.seed, self._device)  # only now, since a capture's trial draws too
        self._weight.fill_(1 / data.tokens)
        self._sums.zero_()
        for batch in batches:
            inputs, replay = self._passes[_shape(batch)]
            for place, values in zip(inputs, batch, strict=True):
                place.copy_(values, non_blocking=True)
            replay()
        return self._total.clone()

    def close(self) -> None:
        vars(self._optimizer).pop("step", None)

    def _capture(self, inputs: B) -> None:
        if any(x.dtype != self._sums.dtype or not x.is_contiguous() for x in self._parameters):
            raise Uncapturable("its parameters differ in type or layout")
        used = self._try(inputs)
        if self._used is None:
            self._adopt(used)
        elif used != self._used:
            raise Uncapturable("the parameters that it uses depend on the batch")

        def accumulate() -> None:
            loss, gradients = self._differentiate(inputs)
            torch._foreach_add_(self._gradients, [x for x in gradients if x is not None])
            self._total.add_(loss)

        self._passes[_shape(inputs)] = inputs, self._graphs.record(accumulate)

    def _try(self, inputs: B) -> list[bool]:
        """A plain pass, which also warms the libraries up. Returns which parameters it reached."""
        before = Snapshot(self._model, self._device)
        try:
            with self._graphs.forbidding_waits():
                gradients = self._differentiate(inputs)[1]
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:  # if it is a real fault, the plain step raises it again
            before.undo()
            raise Uncapturable(describe_exception(error)) from None
        if change := before.undo():
            raise Uncapturable(change)
        return [x is not None for x in gradients]

    def _adopt(self, used: list[bool]) -> None:
        self._used = used
        for x, place, is_used in zip(self._parameters, self._places, used, strict=True):
            x.grad = place[: x.numel()].view_as(x) if is_used else None
        self._gradients = [x.grad for x in self._parameters if x.grad is not None]
        # Any other optimizer may compute with the learning rate on the host.
        if self._optimizer.defaults.get("fused") and type(self._optimizer) in _ADAMS:
            vars(self._optimizer)["step"] = _AdamStep(self._optimizer, self._graphs, self._device)

    def _differentiate(self, inputs: B) -> tuple[Tensor, Sequence[Tensor | None]]:
        kind = self._device.type
        # A weight that autocast had cached would stay the first step's for ever.
        uncached = torch.autocast(
            kind, enabled=torch.is_autocast_enabled(kind), cache_enabled=False
        )
        with uncached, gpu.in_use():
            loss = self._weight * self._summed_loss(inputs)
            return loss.detach(), torch.autograd.grad(loss, self._parameters, allow_unused=True)


def _shape(batch: B) -> Shape:
    return tuple(x.shape for x in batch)
