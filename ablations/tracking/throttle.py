"""Keeps work that repeats to a share of the time."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Throttle:
    def __init__(self, share: float, first_wait: float = 0) -> None:
        self._share, self._due = share, time.monotonic() + first_wait

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextmanager
    def timing(self) -> Iterator[None]:
        """By the thread's own clock, so that a busy machine does not also lengthen the wait."""
        started = time.thread_time()
        yield
        self._due = time.monotonic() + (time.thread_time() - started) / self._share
