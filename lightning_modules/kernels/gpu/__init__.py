"""Fused kernels for CUDA graphs in bf16 on an NVIDIA GPU, in Triton. Each has a plain twin.

A small model's step costs a GPU about the same for each kernel, whatever that computes, so
these put many of PyTorch's into one. None adds in a varying order. Import one only if `suits`.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from torch import Tensor

from lightning_modules.errors import describe_exception

_in_use = ContextVar("in_use", default=False)


@contextmanager
def in_use() -> Iterator[None]:
    token = _in_use.set(True)
    try:
        yield
    finally:
        _in_use.reset(token)


def suits(x: Tensor) -> bool:
    mixed = x.is_cuda and _in_use.get() and torch.is_autocast_enabled("cuda")
    if not (mixed and torch.get_autocast_dtype("cuda") == torch.bfloat16):
        return False
    return x.numel() > 0 and not torch.compiler.is_compiling() and _can_compile()


@cache
def _can_compile() -> bool:
    if torch.version.hip or torch.cuda.get_device_capability() < (8, 0):
        return False
    try:
        import triton

        triton.runtime.driver.active.get_current_target()
    except Exception as error:  # it needs a C compiler and Python's headers
        cause = describe_exception(error)
        print(f"Triton does not start, so PyTorch's slower kernels run: {cause}", file=sys.stderr)
        return False
    return True
