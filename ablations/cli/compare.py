"""`ablate compare`: our table from runs that another tool made."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from ablations.cli import options
from ablations.cli.output import print_sheet, require_html, write_file
from lightning_modules.errors import InputError

USAGE = (
    "Give either FILE.csv --by COLUMN --metric COLUMN, or --reference FILE NAME=GLOB..., "
    "or --experiment NAME --by PARAM --metric KEY."
)


def compare(
    context: Context,
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="FILE | NAME=GLOB",
            help="A table with a line for each run; or a variant's outputs, a file per seed.",
        ),
    ] = None,
    reference: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A reference, a sentence per line; repeatable."),
    ] = None,
    tokenize: Annotated[
        str | None, Option(metavar="NAME", help="sacreBLEU's tokenizer: 13a (default), none, zh...")
    ] = None,
    experiment: Annotated[str | None, Option(metavar="NAME", help="An MLflow experiment.")] = None,
    by: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="The column, param or tags.KEY that names the variant; repeatable."
        ),
    ] = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="KEY", help="A column or logged metric to compare; repeatable."),
    ] = None,
    goal: Annotated[
        list[str] | None,
        Option(metavar="[KEY=]min|max", help="Which way is better. Default: from the name."),
    ] = None,
    pool: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Count runs that differ in this setting as seeds; repeatable."),
    ] = None,
    filter_string: Annotated[
        str | None, Option("--filter", metavar="QUERY", help="An MLflow search that picks runs.")
    ] = None,
    store: Annotated[
        Path | None, Option(metavar="DIR", help="The folder that holds mlflow.db.")
    ] = None,
    tracking_uri: Annotated[
        str | None, Option(metavar="URI", help="Default: MLFLOW_TRACKING_URI, then ./mlruns.")
    ] = None,
    base: Annotated[
        str | None, Option(metavar="NAME", help="The baseline variant. Default: the first.")
    ] = None,
    margin: Annotated[
        list[str] | None,
        Option(
            metavar="[KEY=]SIZE",
            help="The largest difference that does not matter, such as 0.5 or 2%. 'Equivalent' "
            "needs the difference to be shown smaller. With no KEY, for the first metric.",
        ),
    ] = None,
    format: options.Format = "text",
    details: options.Details = False,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.html", help="Also write the report.")
    ] = None,
) -> None:
    """Make our table from a spreadsheet of runs, any toolkit's outputs, or MLflow."""
    from ablations.analysis.table import build_table
    from ablations.compare.options import given_margins, given_metrics, with_base
    from ablations.report.sheets import sheet_of

    for_files = {"--reference": reference, "--tokenize": tokenize}
    for_mlflow = {"--filter": filter_string, "--store": store, "--tracking-uri": tracking_uri}
    for_runs = {
        "--experiment": experiment,
        "--by": by,
        "--metric": metric,
        "--goal": goal,
        "--pool": pool,
        **for_mlflow,
    }
    require_html(output)
    if reference and sources:
        from ablations.compare.output_files import METRICS, find_files, score_files

        _refuse(for_runs, "--reference")
        margins = given_margins(margin or [], [known.name for known in METRICS])
        results = score_files(reference, find_files(sources), tokenize)
    elif experiment and by and metric:
        from ablations.compare import mlflow_source
        from ablations.compare.experiment import read_experiment

        _refuse({**for_files, "NAME=GLOB": sources}, "--experiment")
        if store and tracking_uri:
            raise InputError("Give --store or --tracking-uri, not both.")
        margins = given_margins(margin or [], metric)
        metrics = given_metrics(list(dict.fromkeys(metric)), goal or [])
        uri = mlflow_source.tracking_uri(tracking_uri, store, options.DEFAULT_STORE)
        client = context.with_resource(mlflow_source.reading(uri))  # the report reads curves later
        results = read_experiment(client, experiment, by, metrics, filter_string or "", pool or [])
    elif sources and by and metric:
        from ablations.compare.run_table import read_runs
        from ablations.compare.table_files import read_lines

        _refuse(for_files | for_mlflow, "a table")
        margins = given_margins(margin or [], metric)
        metrics = given_metrics(list(dict.fromkeys(metric)), goal or [])
        notes: list[str] = []
        lines = read_lines(list(map(Path, sources)), [*by, *metric, *(pool or [])], notes)
        title = ", ".join(Path(name).name for name in sources)
        results = read_runs(title, lines, by, metrics, pool or [])
        results = replace(results, warnings=[*notes, *results.warnings])
    else:
        raise InputError(USAGE)

    command = _command({**for_files, **for_runs, "--base": base, "--margin": margin}, sources or [])
    table = build_table(replace(with_base(results, base), margins=margins, command=command))
    print_sheet(sheet := sheet_of(table), format, details)
    if output:
        from ablations.report.formats.page import render_page

        write_file(output, render_page(sheet))


def _refuse(given: Mapping[str, object], form: str) -> None:
    for name, value in given.items():
        if value:
            raise InputError(f"{name} does not go with {form}. {USAGE}")


def _command(given: Mapping[str, object], sources: Sequence[str]) -> str:
    from ablations.redaction import hide_passwords

    words = ["ablate", "compare"]
    for name, value in given.items():
        for item in value if isinstance(value, list) else filter(None, [value]):
            words += [name, hide_passwords(str(item))]
    return shlex.join([*words, *sources])
