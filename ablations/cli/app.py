"""The list of commands. Their modules import anything heavy inside the command, for `--help`."""

import typer

app = typer.Typer(
    help="Train the variants of a model over several seeds and learn which differences are real.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
