"""Ctrl-C and SIGTERM as an exception, so that workers get to save and nothing stays RUNNING."""

import atexit
import signal
import sys
import time
from types import FrameType

_LONGEST_WAIT = 10
"""Seconds, because a user's file may never finish importing."""


class _Interrupt(SystemExit):
    def __init__(self, number: int) -> None:
        super().__init__(128 + number)


def _is_importing(frame: FrameType | None) -> bool:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def _raise(interrupt: _Interrupt, frame: FrameType | None, deadline: float) -> None:
    # An import may swallow the exception or turn it into another, and leave a library half made.
    if _is_importing(frame) and time.monotonic() < deadline:
        _raise_soon(interrupt, deadline)
    else:
        raise interrupt


def _raise_soon(interrupt: _Interrupt, deadline: float) -> None:
    signal.signal(signal.SIGALRM, lambda _, frame: _raise(interrupt, frame, deadline))
    signal.setitimer(signal.ITIMER_REAL, 0.05)


def _on_signal(number: int, frame: FrameType | None) -> None:
    _raise(_Interrupt(number), frame, time.monotonic() + _LONGEST_WAIT)


def _on_dropped_exception(dropped: "sys.UnraisableHookArgs") -> None:
    """Python drops whatever is raised in a finalizer."""
    if isinstance(dropped.exc_value, _Interrupt):
        _raise_soon(dropped.exc_value, time.monotonic() + _LONGEST_WAIT)
    else:
        sys.__unraisablehook__(dropped)


def exit_on_signals() -> None:
    if not hasattr(signal, "setitimer"):  # Windows, where nothing trains
        return
    sys.unraisablehook = _on_dropped_exception
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _on_signal)
    # As Python shuts down it restores the alarm's default, which would kill the process.
    atexit.register(signal.setitimer, signal.ITIMER_REAL, 0)
