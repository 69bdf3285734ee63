"""The device that a worker trains on: choosing it, trying it, and freeing its memory."""

import gc
import os
from functools import cache

import torch

from lightning_modules.errors import InputError, describe_exception
from lightning_modules.training.allocator import keep_freed_memory


def set_up_torch(threads: int) -> None:
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # tiny probabilities would slow some CPUs many times over
    keep_freed_memory()
    if not gc.get_freeze_count():
        gc.freeze()  # or each run's end would walk through all that is imported
    if torch.cuda.is_available():
        _start_gpu()


def _run_kernels(device: str) -> None:
    ones = torch.ones(8, 8, device=device)
    (ones @ ones).sum().item()


@cache
def _start_gpu() -> None:
    """PyTorch counts a GPU that its build has no kernels for. Only running one tells.

    It also starts CUDA and cuBLAS, which no run's timing should include.
    """
    try:
        _run_kernels(f"cuda:{os.environ.get('LOCAL_RANK', 0)}")
    except RuntimeError as error:
        if "out of memory" in str(error):  # the GPU works, and others have filled it
            raise
        raise InputError(
            f"PyTorch {torch.__version__} finds a GPU but cannot run a kernel on it "
            f"({describe_exception(error)}). Install a build of PyTorch that supports this GPU, "
            'or set CUDA_VISIBLE_DEVICES="" to train on the CPU'
        ) from None


def best_device() -> str:
    if not torch.cuda.is_available():
        return "cpu"
    try:
        _start_gpu()
    except InputError:  # only training refuses it; checks and predictions do with a CPU
        return "cpu"
    return "cuda"


def gpu_memory() -> int:
    """The peak since the last `free_memory`."""
    return torch.cuda.max_memory_allocated() if torch.cuda.is_available() else 0


def free_memory() -> None:
    gc.collect()  # a Trainer and its module refer to each other
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()  # raises if a kernel has left the GPU unusable
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
