"""The list of commands. Their modules import anything heavy inside the command, for `--help`."""

from typing import Annotated

import typer

from ablations.cli.attention import attention
from ablations.cli.check import check
from ablations.cli.compare import compare
from ablations.cli.data import data
from ablations.cli.export import export
from ablations.cli.generate import generate
from ablations.cli.help_pages import Command, Commands
from ablations.cli.import_ import import_study
from ablations.cli.list_ import list_studies
from ablations.cli.methods import methods
from ablations.cli.new import new
from ablations.cli.plan import plan
from ablations.cli.report import report
from ablations.cli.rm import rm
from ablations.cli.run import run
from ablations.cli.status import status
from ablations.cli.table import table
from ablations.cli.translate import translate
from ablations.cli.ui import ui

app = typer.Typer(
    cls=Commands,
    help="Train the variants of a model over several seeds, and see which differences are "
    "significant.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"ablate {version('attention-ablations')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


for command in (
    run,
    plan,
    check,
    table,
    report,
    methods,
    status,
    ui,
    translate,
    generate,
    attention,
    compare,
    data,
    export,
    rm,
    new,
):
    app.command(cls=Command)(command)
app.command("list", cls=Command)(list_studies)
app.command("import", cls=Command)(import_study)
