"""What may change a run's numbers without changing its id."""

import platform
import re
from pathlib import Path

RENDEZVOUS = "ABLATE_RENDEZVOUS"
"""Names the file at which the ranks of one run meet."""
SHARED = {"worker": "shared"}
"""In the environment of a run that shared its worker. Its time is then an equal share."""


def processor(cpuinfo: Path = Path("/proc/cpuinfo")) -> dict[str, str]:
    """Its name and its model's numbers: a virtual machine gives many generations one name."""
    try:
        first_core = cpuinfo.read_text().partition("\n\n")[0]
    except OSError:
        first_core = ""
    facts = dict(re.findall(r"^(.*?)\s*: (.*)", first_core, re.MULTILINE))
    name = facts.get("model name") or platform.processor() or platform.machine()
    numbers = [f"{key} {facts[key]}" for key in ("cpu family", "model", "CPU part") if key in facts]
    return {"hardware": name} | ({"processor": ", ".join(numbers)} if numbers else {})


def joined(earlier: dict[str, str], now: dict[str, str]) -> dict[str, str]:
    """Of a training that was resumed in another environment."""
    return earlier | {
        key: " + ".join(dict.fromkeys([*earlier.get(key, value).split(" + "), value]))
        for key, value in now.items()
    }
