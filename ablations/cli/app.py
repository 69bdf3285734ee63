"""The list of commands. Their modules import anything heavy inside the command, for `--help`."""

from typing import Annotated

import typer

from ablations.cli.compare import compare
from ablations.cli.data import data
from ablations.cli.dry_runs import check, plan
from ablations.cli.generate import generate
from ablations.cli.handing_over import export, import_study, methods
from ablations.cli.inspect import attention, translate
from ablations.cli.run import run
from ablations.cli.store import rm, ui
from ablations.cli.studies import list_studies, new
from ablations.cli.table import report, status, table

app = typer.Typer(
    help="Train the variants of a model over several seeds and learn which differences are real.",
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
    app.command()(command)
app.command("list")(list_studies)
app.command("import")(import_study)
