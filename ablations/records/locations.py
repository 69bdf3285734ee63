"""Where a config says that its data is."""

import re
from collections.abc import Mapping
from typing import Any, Literal


def data_locations(config: Mapping[str, Any], kind: Literal["path", "hub"]) -> list[str]:
    """Of its corpus or its sources."""
    own = re.compile(rf"data\.(sources\.[^.]+\.)?{kind}")
    return [x for key, x in config.items() if x and own.fullmatch(key)]


def benchmark_paths(config: Mapping[str, Any]) -> list[str]:
    given = config.get("benchmarks", {}).values()
    return list(filter(None, (x.get("path") if isinstance(x, dict) else x for x in given)))
