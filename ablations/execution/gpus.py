"""This machine's GPUs, found without importing torch here."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_DRIVERS = ("/dev/nvidiactl", "/dev/kfd")
# The count alone is the driver's, and includes GPUs that this build of torch cannot use.
_QUESTION = """
import json, torch

def fails(index):
    try:
        torch.ones(1, device=f"cuda:{index}").item()
    except RuntimeError as error:
        return "out of memory" not in str(error)
    return False

count, starts = torch.cuda.device_count(), torch.cuda.is_available()
failing = list(filter(fails, range(count))) if starts and count > 1 else []
print(json.dumps([count, starts, bool(torch.version.hip), torch.backends.cuda.is_built(), failing]))
"""


@dataclass(frozen=True)
class Gpus:
    names: Sequence[str] = ()
    variable: str = "CUDA_VISIBLE_DEVICES"
    """Which of them a process sees."""
    problem: str | None = None
    """Why the GPUs that are here cannot be used."""
    skipped: Sequence[str] = ()
    """Those on which PyTorch can run no kernel, beside others on which it can."""


def visible_gpus() -> Gpus:
    if not (shutil.which("nvidia-smi") or any(Path(x).exists() for x in _DRIVERS)):
        return Gpus()
    answer = subprocess.run(
        [sys.executable, "-P", "-c", _QUESTION], capture_output=True, text=True, check=True
    )
    count, starts, is_rocm, is_built, failing = json.loads(answer.stdout.splitlines()[-1])
    variable = "HIP_VISIBLE_DEVICES" if is_rocm else "CUDA_VISIBLE_DEVICES"
    named = os.environ.get(variable, os.environ.get("CUDA_VISIBLE_DEVICES"))
    if starts:
        names = named.split(",")[:count] if named else list(map(str, range(count)))
        # If none works, a script may still bring a PyTorch of its own. Our tasks stop and say why.
        skipped = [names[index] for index in failing] if len(failing) < count else []
        return Gpus([x for x in names if x not in skipped], variable, skipped=skipped)
    if count:
        return Gpus(problem="cannot start on it; the driver may be too old for this build")
    is_hidden = named in ("", "-1")
    return Gpus(problem=None if is_built or is_hidden else "was built for CPUs alone")
