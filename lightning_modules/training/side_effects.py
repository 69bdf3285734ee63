"""What a pass changes besides gradients. A replayed graph would not change it again."""

import pickle
import random

import numpy as np
import torch
from torch import nn


def _random_state(device: torch.device) -> bytes:
    on_host = None if device.type == "cpu" else torch.get_rng_state().numpy()
    return pickle.dumps((random.getstate(), np.random.get_state(), on_host))  # noqa: NPY002


def _is_same(before: object, now: object) -> bool:
    return before is now or (isinstance(now, int | float | str) and before == now)


class Snapshot:
    """Of a model's attributes and buffers, and of the host's random generators."""

    def __init__(self, model: nn.Module, device: torch.device) -> None:
        self._device, self._random = device, _random_state(device)
        self._values = {name: (x, x.clone()) for name, x in model.named_buffers()}
        self._attributes = [
            (name, entries, dict(entries))
            for name, part in model.named_modules()
            for entries in (vars(part), part._buffers)
        ]

    def undo(self) -> str | None:
        """Puts the model back as it was, and says what had changed."""
        changed = []
        for name, entries, before in self._attributes:
            keys = [x for x in entries if not _is_same(before.get(x), entries[x])]
            changed += [f"{name}.{key}".lstrip(".") for key in keys]
            entries.clear()
            entries.update(before)
        for name, (buffer, values) in self._values.items():
            if not buffer.equal(values):
                changed.append(name)
                buffer.copy_(values)
        if changed:
            return f"a pass changes {changed[0]}"
        drew = _random_state(self._device) != self._random
        return "it draws random numbers on the host" if drew else None
