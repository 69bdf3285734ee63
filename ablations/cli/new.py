"""`ablate new`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ablations.cli.output import say
from ablations.study.shipped import TEMPLATE
from lightning_modules.errors import InputError


def new(
    path: Annotated[Path | None, Argument(metavar="[FILE]", help="Default: print it.")] = None,
    command: Annotated[
        str | None, Option(metavar="LINE", help="For your own program, such as 'python train.py'.")
    ] = None,
) -> None:
    """Write a commented study file to start from."""
    if command is None:
        text = TEMPLATE.read_text(encoding="utf-8")
    else:
        from ablations.compare.metric_names import goal_in_name
        from ablations.tasks.command.starter.study import starter_study

        template = TEMPLATE.with_name("command.yaml").read_text(encoding="utf-8")
        text, notes = starter_study(
            template, command, path.parent if path else Path(), goal_in_name
        )
        for note in notes:
            say(note)
    if path is None:
        print(text, end="")
        return
    path = path if path.suffix else path.with_suffix(".yaml")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path} was not written: {error.strerror}.") from None
    next_step = f"ablate {'check' if command else 'run'} {shlex.quote(str(path))}"
    say(f"Wrote {path}. Edit it, then: {next_step}")
