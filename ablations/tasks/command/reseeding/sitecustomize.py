"""Hashes the run's seed into each seed that a program gives to a global generator.

Python imports this as it starts, so it also reaches the processes that torchrun or a shell script
starts. It runs in the program's own Python, which may be older than ours and lack our package.
"""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import operator
import os
import random
import sys
import threading
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_SEEDERS = {
    "numpy.random": ["seed"],
    "torch.random": ["manual_seed"],
    "torch.cuda.random": ["manual_seed", "manual_seed_all"],
    "torch.xpu.random": ["manual_seed", "manual_seed_all"],
    "torch.mps": ["manual_seed"],
}
_calls = threading.local()


def _hashed(seed: Any) -> int:
    try:
        plain = operator.index(seed)
    except TypeError:
        plain = seed.tolist() if hasattr(seed, "tolist") else seed
    return int(hashlib.sha256(f"{_RUN_SEED}:{plain}".encode()).hexdigest()[:8], 16)


def _patch(module: ModuleType, name: str) -> None:
    original: Callable[..., Any] = getattr(module, name)

    @functools.wraps(original)
    def reseeded(*given: Any, **keywords: Any) -> Any:
        seed = given[0] if given else keywords.pop("seed", keywords.pop("a", None))
        # torch.manual_seed passes its seed on to the functions for each kind of device.
        if seed is None or getattr(_calls, "is_inside", False):
            return original(seed, *given[1:], **keywords)
        _calls.is_inside = True
        try:
            return original(_hashed(seed), *given[1:], **keywords)
        finally:
            _calls.is_inside = False

    reseeded.__module__, reseeded.__qualname__ = module.__name__, name  # for pickle
    setattr(module, name, reseeded)


class _Finder:
    """Patches a library when the program imports it, which may depend on variables that it sets."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _SEEDERS else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_patch(module: ModuleType) -> None:
            execute(module)
            for function in _SEEDERS[name]:
                _patch(module, function)

        spec.loader.exec_module = execute_and_patch  # type: ignore[method-assign]
        return spec


def _run_the_hidden_one() -> None:
    """Debian, conda and some users have a sitecustomize of their own."""
    sys.path[:] = [x for x in sys.path if x != os.path.dirname(__file__)]  # noqa: PTH120
    spec = PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_RUN_SEED = os.environ.get("ABLATE_SEED")
if __name__ == "sitecustomize":
    _patch(random, "seed")
    sys.meta_path.insert(0, _Finder())
    _run_the_hidden_one()
