"""Keeps work that repeats to a share of the time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Throttle:
    def __init__(self, share: float, first_wait: float = 0) -> None:
        self._share, self._last_wait = share, first_wait
        self._due = time.monotonic() + first_wait

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextmanager
    def timing(self) -> Iterator[None]:
        """By the thread's own clock, so that a busy machine does not also lengthen the wait."""
        started = time.thread_time()
        yield
        wait = (time.thread_time() - started) / self._share
        # The shorter of two, because the first time also pays for imports.
        self._due, self._last_wait = time.monotonic() + min(wait, self._last_wait), wait
