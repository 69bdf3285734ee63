"""`--budget`: when a command has used its time, and may stop without losing work."""

import re
import time

from lightning_modules.errors import InputError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_PART = (
    r"\s*(\d{1,9}(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)"
)


class Budget:
    def __init__(self, text: str | None = None) -> None:
        self._deadline = float("inf")
        if text is not None:
            typed = str(text).strip().lower()
            seconds = sum(float(x) * _UNITS[unit[0]] for x, unit in re.findall(_PART, typed))
            if not re.fullmatch(f"({_PART})+", typed) or not seconds:
                raise InputError(f"--budget is '{text}', but it must be a time such as 90m or 2h.")
            self._deadline = time.monotonic() + seconds

    @property
    def is_spent(self) -> bool:
        return time.monotonic() >= self._deadline
