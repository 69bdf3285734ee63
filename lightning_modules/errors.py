"""The errors that a user can fix."""

import sysconfig
import traceback
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cause, and is shown as it is."""


class SettingError(InputError):
    """Settings that don't fit together. The caller knows where `keys` were set, and adds that."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys


def describe_exception(error: BaseException) -> str:
    """One line, with the last place in the user's own code that the error passed through."""
    if isinstance(error, InputError):
        return str(error).rstrip(".")
    installed = (*(sysconfig.get_path(kind) for kind in ("stdlib", "purelib")), "<")
    ours = {"lightning_modules", "ablations", "site-packages"}
    places = [
        f" ({Path(frame.filename).name}:{frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(installed) and not ours & set(Path(frame.filename).parts)
    ]
    first_line = next(iter(str(error).strip().splitlines()), "").rstrip(".")
    if len(first_line) > 300:  # at a space, since a part of a secret would not be recognized
        first_line = first_line[:300].rpartition(" ")[0]
    return f"{type(error).__name__}: {first_line}{places[-1] if places else ''}"
