"""The `ablate` command: parse, call, print."""

import os
import signal
import sys
from types import FrameType

from lightning_modules.errors import InputError


def _interrupt(number: int, _: FrameType | None) -> None:
    raise SystemExit(128 + number)


def main() -> None:
    # As an exception, so that workers get to save a checkpoint and nothing stays RUNNING.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    # The coordinator's arithmetic is small; its thread pools would only take the workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from ablations.cli.app import app

    try:
        app(prog_name="ablate")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error.filename or 'A file cannot be used'}: {error.strerror or error}.", 1)


def _fail(message: str, code: int) -> None:
    from ablations.report.printable import printable
    from ablations.store.mlflow_client import redact

    print(*map(printable, redact(message).split("\n")), sep="\n", file=sys.stderr)
    sys.exit(code)
