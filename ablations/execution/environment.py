"""What may change a run's numbers without changing its id."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import lightning_modules

_LIBRARIES = ("torch", "pytorch-lightning", "numba", "sentencepiece")


@cache
def model_code() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(lightning_modules.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _processor() -> str:
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()


def describe_environment(
    own_model: bool, threads: int, devices: int, gpu: str | None
) -> dict[str, str]:
    hardware = gpu or _processor()
    return {
        **({"model code": model_code()} if own_model else {}),
        **{name: version(name) for name in _LIBRARIES},
        "threads": str(threads),
        "hardware": hardware if devices == 1 else f"{devices} × {hardware}",
    }


def joined(earlier: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """Of a training that was resumed in another environment."""
    return {
        key: " + ".join(dict.fromkeys([*earlier.get(key, value).split(" + "), value]))
        for key, value in now.items()
    }
