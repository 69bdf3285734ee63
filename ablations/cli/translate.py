"""`ablate translate`."""

import itertools
import sys

from ablations.cli import options
from lightning_modules.errors import InputError

_LINES_AT_ONCE = 2000


def translate(run: options.Run, store: options.Store = options.DEFAULT_STORE) -> None:
    """Translate standard input, line by line, with a finished run."""
    from ablations.store.store import Store
    from ablations.workflows.finished_runs import load_run

    trained = load_run(Store(store), run)
    numbered = enumerate(sys.stdin.buffer, 1)
    while chunk := list(itertools.islice(numbered, 1 if sys.stdin.isatty() else _LINES_AT_ONCE)):
        outputs = trained.predict([_decoded(*line) for line in chunk])
        sys.stdout.buffer.write("".join(f"{output}\n" for output in outputs).encode())
        sys.stdout.buffer.flush()


def _decoded(number: int, line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        raise InputError(f"Standard input, line {number}: this is not UTF-8.") from None
