"""Makes a learner replay its steps, for as long as its model allows that."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from lightning_modules.training.cuda_graphs.replays import Replays, Uncapturable
from lightning_modules.training.cuda_graphs.streams import Graphs
from lightning_modules.training.learner import Learner
from lightning_modules.training.steps import StepData


@contextmanager
def capturing(
    learner: Learner[Any, Any], graphs: Graphs, warn: Callable[[str], None]
) -> Iterator[None]:
    """Around a fit."""
    replays: Replays[Any] | None = None

    def stop() -> None:
        nonlocal replays
        if replays:
            replays.close()
        learner.replay = replays = None

    def replay(data: StepData[Any], optimizer: torch.optim.Optimizer) -> Tensor | None:
        nonlocal replays
        replays = replays or Replays(learner.model, learner.summed_loss, optimizer, graphs)
        try:
            return replays.accumulate(data, learner.recipe.batch_tokens)
        except Uncapturable as cause:
            warn(str(cause))
            stop()
            return None

    learner.replay = replay
    try:
        yield
    finally:
        stop()
