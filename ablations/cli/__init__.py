"""The `ablate` command: parse, call, print."""

import io
import os
import sys

from ablations.cli.interrupts import exit_on_signals
from ablations.variables import overriding
from lightning_modules.errors import InputError


def main() -> None:
    exit_on_signals()
    for stream in (sys.stdout, sys.stderr):
        # An old locale has no Δ, nor has the code page that Windows gives a file or a pipe.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=stream.errors, newline="")
    # The coordinator's arithmetic is small; its thread pools would only take the workers' cores.
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        os.environ.update(overriding(os.environ, {"OPENBLAS_NUM_THREADS": "1"}))
    from ablations.cli.app import app

    try:
        app(prog_name="ablate")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error.filename or 'A file cannot be used'}: {error.strerror or error}.", 1)


def _fail(message: str, code: int) -> None:
    from ablations.redaction import hide_passwords
    from ablations.report.printable import printable

    print(*map(printable, hide_passwords(message).split("\n")), sep="\n", file=sys.stderr)
    sys.exit(code)
