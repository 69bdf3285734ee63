"""Lightning is published twice, and neither copy accepts the other's classes."""

import importlib
from functools import cache
from typing import Any, TypeVar

OURS, OTHER = "pytorch_lightning", "lightning.pytorch"
T = TypeVar("T")


def lightning(package: str, part: str = "") -> Any:
    return importlib.import_module(f"{package}.{part}" if part else package)


def package_of(kind: type) -> str:
    return OTHER if any(x.__module__.startswith(f"{OTHER}.") for x in kind.__mro__) else OURS


def derives_from(kind: Any, name: str) -> bool:
    """From the class of that name in either package."""
    return isinstance(kind, type) and any(
        x.__name__ == name and x.__module__.startswith((f"{OURS}.", f"{OTHER}."))
        for x in kind.__mro__
    )


def overrides(kind: type, hook: str) -> bool:
    writer = next(x for x in kind.__mro__ if hook in vars(x))
    return not writer.__module__.startswith((f"{OURS}.", f"{OTHER}."))


def for_package(kind: type[T], package: str) -> type[T]:
    """A callback or a checkpoint plug-in of ours, as one that `package` accepts."""
    return kind if package == OURS else _also_of_the_other(kind)  # type: ignore[arg-type]


@cache
def _also_of_the_other(kind: Any) -> Any:
    is_callback = derives_from(kind, "Callback")
    base = lightning(OTHER).Callback if is_callback else lightning(OTHER, "plugins").CheckpointIO
    return type(kind.__name__, (kind, base), {})
