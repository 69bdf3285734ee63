"""The functions of a study that was given as a dict. A config holds only their names."""

from collections.abc import Callable
from typing import Any

PLACE = "<given>"
FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""By their references, such as `<given>:train`. Only the process that plans has them."""


def reference_to(function: Callable[..., Any]) -> str:
    own = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    name = own.strip("<>") if own.strip("<>").isidentifier() else "function"
    numbered = (f"{PLACE}:{name}{f'_{n}' if n > 1 else ''}" for n in range(1, len(FUNCTIONS) + 2))
    return next(x for x in numbered if FUNCTIONS.setdefault(x, function) is function)
