"""Environment variables that we set for our own processes, and that a user's program must not see.

What they replaced travels in one more variable, so it reaches workers on every engine.
"""

import json
from collections.abc import Mapping

_REPLACED = "ABLATE_REPLACED_VARIABLES"


def overriding(environment: Mapping[str, str], changes: Mapping[str, str]) -> dict[str, str]:
    """The variables to set in `environment`, so that `without_overrides` can undo `changes`."""
    replaced = {name: environment.get(name) for name in changes}
    replaced |= json.loads(environment.get(_REPLACED, "{}"))
    return {
        _REPLACED: json.dumps(replaced),
        **changes,
    }  # first, for a process that starts meanwhile


def without_overrides(environment: Mapping[str, str]) -> dict[str, str]:
    restored = {**environment, **json.loads(environment.get(_REPLACED, "{}")), _REPLACED: None}
    return {name: value for name, value in restored.items() if value is not None}
