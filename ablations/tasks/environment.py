"""What may change a run's numbers without changing its id."""

import platform
from pathlib import Path

RENDEZVOUS = "ABLATE_RENDEZVOUS"
"""Names the file at which the ranks of one run meet."""
SHARED = {"worker": "shared"}
"""In the environment of a run that took turns with others. Its time is then an equal share."""


def processor() -> str:
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor() or platform.machine()


def joined(earlier: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """Of a training that was resumed in another environment."""
    return earlier | {
        key: " + ".join(dict.fromkeys([*earlier.get(key, value).split(" + "), value]))
        for key, value in now.items()
    }
