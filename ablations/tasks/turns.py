"""Several runs in one worker. Each has a thread, and only the one whose turn it is runs.

A turn is never cut short, so a run finds PyTorch's global state as it would alone, while its
stream and its autocast stay with its thread. Outside a company, nothing here has an effect.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_CALL = (
    "import pickle, sys; function, arguments = pickle.load(sys.stdin.buffer); "
    "sys.stdout.buffer.write(pickle.dumps(function(*arguments)))"
)


class Company:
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
        _terminate()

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
        _mine.company = self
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


class _Mine(threading.local):
    company: Company | None = None


_mine = _Mine()


def _terminate() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)


def is_shared() -> bool:
    return _mine.company is not None


def clock() -> float:
    """Seconds, of which a run gets its share. So the runs' times add up to the worker's."""
    return _mine.company.clock() if _mine.company else time.perf_counter()


def runs_here() -> int:
    return _mine.company.size if _mine.company else 1


def give_way() -> None:
    if _mine.company:
        with _mine.company.off_turn():
            pass


def wait_until(is_ready: Callable[[], bool]) -> None:
    """Before a call that would block, and hold up the others."""
    while runs_here() > 1 and not is_ready():
        give_way()


def aside(function: Callable[..., T], *arguments: Any) -> T:
    """A long computation in plain Python. In a company it gets a process, and so its own GIL."""
    if _mine.company is None:
        return function(*arguments)
    command, call = [sys.executable, "-P", "-c", _CALL], pickle.dumps((function, arguments))
    with _mine.company.off_turn(), _mine.company.helpers:
        done = subprocess.run(command, input=call, capture_output=True, check=False)
    result: T = function(*arguments) if done.returncode else pickle.loads(done.stdout)
    return result


class Stop:
    """SIGTERM, held back until a training has saved its step."""

    def __init__(self) -> None:
        self._company, self._signalled = _mine.company, False
        if self._company:
            self._company.unsaved.add(threading.current_thread())
        else:
            signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_signalled", True))

    @property
    def is_asked(self) -> bool:
        return self._company.stopping if self._company else self._signalled

    def obey(self) -> None:
        (self._company.retire if self._company else _terminate)()

    def release(self) -> None:
        if self._company:
            self._company.unsaved.discard(threading.current_thread())
