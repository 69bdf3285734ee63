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
# The count alone is the driver's, and includes cards that this build of torch cannot use.
_QUESTION = (
    "import json, torch; "
    "print(json.dumps([torch.cuda.device_count(), torch.cuda.is_available(), "
    "bool(torch.version.hip), torch.backends.cuda.is_built()]))"
)


@dataclass(frozen=True)
class Gpus:
    names: Sequence[str] = ()
    variable: str = "CUDA_VISIBLE_DEVICES"
    """Which of them a process sees."""
    problem: str | None = None
    """Why the cards that are here cannot be used."""


def visible_gpus() -> Gpus:
    if not (shutil.which("nvidia-smi") or any(Path(x).exists() for x in _DRIVERS)):
        return Gpus()
    answer = subprocess.run(
        [sys.executable, "-P", "-c", _QUESTION], capture_output=True, text=True, check=True
    )
    count, usable, is_rocm, is_built = json.loads(answer.stdout.splitlines()[-1])
    variable = "HIP_VISIBLE_DEVICES" if is_rocm else "CUDA_VISIBLE_DEVICES"
    named = os.environ.get(variable, os.environ.get("CUDA_VISIBLE_DEVICES"))
    if usable:
        return Gpus(named.split(",")[:count] if named else list(map(str, range(count))), variable)
    if count:
        return Gpus(problem="cannot start on it; the driver may be too old for this build")
    is_hidden = named in ("", "-1")
    return Gpus(problem=None if is_built or is_hidden else "was built for CPUs alone")
