"""The runs that have failed in one command, and when going on is pointless."""

import re
from collections import defaultdict

from ablations.planning.entries import Entry

_ENOUGH = 3
_VARIES = re.compile(r"\b[0-9a-f]{16}\b|[-+]?\d[\d.]*(e[-+]?\d+)?")
"""Ids and numbers, which differ between runs that fail for one reason."""


class Failures:
    def __init__(self) -> None:
        self.causes: dict[str, str] = {}
        """By run id. A failed run is tried again by the next command, not by this one."""
        self.has_success = False
        self.unsafe: Entry | None = None
        """A run whose failure means that others could give wrong scores."""
        self._alike: dict[str, list[Entry]] = defaultdict(list)

    def add(self, entry: Entry, cause: str, is_unsafe: bool) -> Entry:
        """Returns the first run that failed in this way."""
        self.causes[entry.run.id] = cause
        self.unsafe = self.unsafe or (entry if is_unsafe else None)
        alike = self._alike[_VARIES.sub("#", cause)]
        alike.append(entry)
        return alike[0]

    def are_hopeless(self) -> bool:
        """The baseline must be among them: a broken variant is no reason to lose the others."""
        return not self.has_success and any(
            len(alike) >= _ENOUGH and any(entry.row.own_name == "base" for entry in alike)
            for alike in self._alike.values()
        )

    def reason_to_stop(self) -> str | None:
        if self.unsafe:
            return f"other runs could be affected by what made '{self.unsafe.name}' fail"
        if self.are_hopeless():
            count = max(map(len, self._alike.values()))
            return f"{count} runs failed in the same way, and none has succeeded"
        return None
