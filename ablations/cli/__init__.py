"""The `ablate` command: parse, call, print."""

import sys

from lightning_modules.errors import InputError


def main() -> None:
    from ablations.cli.app import app

    try:
        app()
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
