"""The global random number generators, which a run's seed sets."""

import random
import sys
from typing import Any

import numpy as np


def name_of_global_generator(value: Any) -> str | None:
    """`from random import shuffle` binds one. A copy of it would ignore the run's seed."""
    if value is random._inst:
        return "random:_inst"
    return "numpy.random.mtrand:_rand" if value is np.random.mtrand._rand else None


def seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
