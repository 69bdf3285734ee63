"""Several runs in one worker. Each has a thread, and only the one whose turn it is runs.

A turn is never cut short, so a run finds PyTorch's global state as it would alone, while its
stream and its autocast stay with its thread.
"""

import contextlib
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator

from ablations.tasks.host import terminate


class Turns:
    def __init__(self) -> None:
        self.size = 0
        self.stopping = False
        self.unsaved: set[threading.Thread] = set()
        self.helpers = threading.Semaphore(max(1, (os.cpu_count() or 1) // 2))
        self._guard = threading.Lock()
        self._queue: deque[threading.Event] = deque()
        self._shares, self._counted = 0.0, time.perf_counter()
        self._output = os.dup(2)

    def start(self, work: Callable[[], None]) -> None:
        threading.Thread(target=self._serve, args=(work,), daemon=True).start()

    def stop(self) -> None:
        """Ends the process as SIGTERM does, once every training has saved its step."""
        self.stopping = True
        while self.unsaved:
            time.sleep(0.01)
        terminate()

    def clock(self, joining: int = 0) -> float:
        with self._guard:
            now = time.perf_counter()
            self._shares += (now - self._counted) / max(1, self.size)
            self._counted, self.size = now, self.size + joining
            return self._shares

    @contextlib.contextmanager
    def off_turn(self) -> Iterator[None]:
        output = os.dup(2)
        self._leave()
        try:
            yield
        finally:
            self._take(output)
            os.close(output)

    def _serve(self, work: Callable[[], None]) -> None:
        self._take(self._output)
        self.clock(joining=1)
        try:
            work()
        finally:
            self.clock(joining=-1)
            self._leave()

    def _take(self, output: int) -> None:
        with self._guard:
            self._queue.append(called := threading.Event())
            self._queue[0].set()
        called.wait()
        if self.stopping and threading.current_thread() not in self.unsaved:
            self.retire()
        os.dup2(output, 1)  # each run prints to its own log
        os.dup2(output, 2)

    def _leave(self) -> None:
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        with self._guard:
            self._queue.popleft()
            if self._queue:
                self._queue[0].set()

    def retire(self) -> None:
        self.unsaved.discard(threading.current_thread())
        self._leave()
        threading.Event().wait()
