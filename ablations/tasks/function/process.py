"""Each run in a fork of its worker, so that no run sees what another has changed in memory."""

import contextlib
import importlib
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TypeVar, cast

from ablations.tasks.contract import UnsafeToGoOn
from lightning_modules.errors import InputError, describe_exception

T = TypeVar("T")

_SAFE_BEFORE_A_FORK = {"matplotlib", "numpy", "pandas", "pyarrow", "scipy", "sklearn", "torch"}
"""Importing them starts no GPU, which a fork could then not use."""
_SECONDS_TO_END = 10
_to_import: list[str] = []
"""What the last run imported of them. The worker does that once, for all later runs."""


def in_a_fork(task: Callable[[], T]) -> T:
    for name in _to_import:
        with contextlib.suppress(Exception):  # a module that only another import creates
            importlib.import_module(name)
    context = multiprocessing.get_context("fork")
    answers, sender = context.Pipe(duplex=False)
    child = context.Process(target=_serve, args=(task, sender))
    child.start()
    sender.close()
    try:
        # Processes that it has started may hold the pipe open after it has died.
        while not answers.poll(1) and child.is_alive():
            pass
        answer, _to_import[:] = answers.recv() if answers.poll() else (_death(child), [])
    except EOFError:
        answer = _death(child)
    finally:
        child.join(_SECONDS_TO_END)
        child.kill()
        answers.close()
    if isinstance(answer, InputError):
        raise answer
    return cast(T, answer)


def _death(child: multiprocessing.process.BaseProcess) -> InputError:
    child.join()
    if (code := child.exitcode or 0) >= 0:
        return InputError(f"the function ended its process with code {code}")
    hint = ", perhaps because memory ran out" if code == -signal.SIGKILL else ""
    return InputError(f"the function was killed by {signal.Signals(-code).name}{hint}")


def _end_with_the_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
    os._exit(1)


def _serve(task: Callable[[], object], sender: Connection) -> None:
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    before = set(sys.modules)
    try:
        answer = task()
    except BaseException as error:
        traceback.print_exc()
        kind = UnsafeToGoOn if isinstance(error, UnsafeToGoOn) else InputError
        answer = kind(describe_exception(error))
    new = [x for x in list(sys.modules) if x not in before and "_inductor" not in x]
    sender.send((answer, [x for x in new if x.partition(".")[0] in _SAFE_BEFORE_A_FORK]))
