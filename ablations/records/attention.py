"""One attention layer's weights on one text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True)
class AttentionMap:
    site: str
    queries: Sequence[str]
    keys: Sequence[str]
    weights: NDArray[Any]
    """[heads, queries, keys]."""
