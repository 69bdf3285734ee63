"""The errors that a user can mend."""


class InputError(ValueError):
    """Bad input. The message names the file, the place and the cause, and is shown as it is."""


class SettingError(InputError):
    """Settings that don't fit together. The caller knows where `keys` were set, and adds that."""

    def __init__(self, message: str, *keys: str) -> None:
        super().__init__(message)
        self.keys = keys
