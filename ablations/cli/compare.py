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
    "Give either FILE.csv --by COLUMN --metric COLUMN, or NAME=GLOB... --metric KEY, "
    "or --reference FILE NAME=GLOB..., or --experiment NAME --by PARAM --metric KEY."
)


def compare(
    context: Context,
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="FILE | NAME=GLOB",
            help="A table of runs or examples; or a variant's logs, outputs or "
            "lm-evaluation-harness folders, one for each seed.",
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
    across: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="The column that names the data set or setting; repeatable. Each gets a column, "
            "beside their Average.",
        ),
    ] = None,
    average: Annotated[
        bool, Option("--average", help="Add the Average over the --metric columns.")
    ] = False,
    example: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="If each line is an example: the column with its id."),
    ] = None,
    group: Annotated[
        str | None,
        Option(metavar="NAME", help="The column that groups related examples, as a document does."),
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
        str | None, Option("--filter", metavar="QUERY", help="An MLflow filter that picks runs.")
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
    """Make the table from a spreadsheet, logs, evaluations, outputs or MLflow."""
    from ablations.analysis.table import build_table
    from ablations.compare.options import Judging, Layout, given_margins, with_base
    from ablations.report.sheets import sheet_of

    for_files = {"--reference": reference, "--tokenize": tokenize}
    for_mlflow = {"--filter": filter_string, "--store": store, "--tracking-uri": tracking_uri}
    for_examples = {"--example": example, "--group": group}
    for_runs = {
        "--experiment": experiment,
        "--by": by,
        "--metric": metric,
        "--across": across,
        "--average": average,
        **for_examples,
        "--goal": goal,
        "--pool": pool,
        **for_mlflow,
    }
    require_html(output)
    keys, names, settings, ids, pooled = (
        tuple(dict.fromkeys(given or [])) for given in (by, metric, across, example, pool)
    )
    layout = Layout(keys, names, settings, ids, group, pooled)
    judging = Judging(goal or [], margin or [], base, average)
    if reference and sources:
        from ablations.compare.output_files import METRICS, score_files
        from ablations.compare.patterns import find_files

        _refuse(for_runs, "--reference")
        margins = given_margins(margin or [], [known.name for known in METRICS])
        results = score_files(reference, find_files(sources), tokenize)
        results = replace(with_base(results, base), margins=margins)
    elif experiment and by and metric:
        from ablations.compare import mlflow_source
        from ablations.compare.experiment import read_experiment

        _refuse({**for_files, **for_examples, "NAME=GLOB": sources}, "--experiment")
        if store and tracking_uri:
            raise InputError("Give --store or --tracking-uri, not both.")
        uri = mlflow_source.tracking_uri(tracking_uri, store, options.DEFAULT_STORE)
        client = context.with_resource(mlflow_source.reading(uri))  # the report reads curves later
        results = read_experiment(client, experiment, layout, judging, filter_string or "")
    elif sources and metric and not experiment:
        from ablations.compare.run_table import results_of
        from ablations.compare.sources import read_sources

        _refuse(for_files | for_mlflow, "a table")
        warnings: list[str] = []
        results = results_of(read_sources(sources, layout, warnings), judging, warnings)
    else:
        raise InputError(USAGE)

    command = _command({**for_files, **for_runs, "--base": base, "--margin": margin}, sources or [])
    table = build_table(replace(results, command=command))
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
            words += [name] if item is True else [name, hide_passwords(str(item))]
    return shlex.join([*words, *sources])
