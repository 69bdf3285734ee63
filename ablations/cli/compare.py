"""`ablate compare`: our table from runs that another tool made."""

import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from ablations.cli import options
from ablations.cli.output import print_sheet, require_html, write_file
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from ablations.records.results import Metric, StudyResults

USAGE = "Give either --reference FILE NAME=GLOB..., or --experiment NAME --by PARAM --metric KEY."


def compare(
    context: Context,
    rows: Annotated[
        list[str] | None,
        Argument(metavar="NAME=GLOB", help="A row's name and its outputs, a file per seed."),
    ] = None,
    reference: Annotated[
        Path | None, Option(metavar="FILE", help="The reference, a sentence per line.")
    ] = None,
    tokenize: Annotated[
        str | None, Option(metavar="NAME", help="sacreBLEU's tokenizer: 13a (default), none, zh...")
    ] = None,
    experiment: Annotated[str | None, Option(metavar="NAME", help="An MLflow experiment.")] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="PARAM", help="The param, or tags.KEY, that names a run's row; repeatable."),
    ] = None,
    metric: Annotated[
        list[str] | None, Option(metavar="KEY", help="A logged metric to compare; repeatable.")
    ] = None,
    goal: Annotated[
        list[str] | None,
        Option(metavar="[KEY=]min|max", help="Which way is better. Default: from the name."),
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
        str | None, Option(metavar="NAME", help="The row to compare with. Default: the first.")
    ] = None,
    margin: Annotated[
        list[str] | None,
        Option(
            metavar="[KEY=]SIZE",
            help="A smaller difference counts as equivalent. With no KEY, for the first metric.",
        ),
    ] = None,
    format: options.Format = "text",
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.html", help="Also write the report.")
    ] = None,
) -> None:
    """Make our table from any toolkit's outputs, or from any MLflow experiment."""
    from ablations.analysis.table import build_table
    from ablations.report.sheets import sheet_of

    for_files = {"--reference": reference, "--tokenize": tokenize}
    for_mlflow = {
        "--experiment": experiment,
        "--by": by,
        "--metric": metric,
        "--goal": goal,
        "--filter": filter_string,
        "--store": store,
        "--tracking-uri": tracking_uri,
    }
    require_html(output)
    if reference and rows:
        from ablations.compare.output_files import METRICS, find_files, score_files

        _refuse(for_mlflow, "--reference")
        margins = _margins(margin or [], [known.name for known in METRICS])
        results = score_files(reference, find_files(rows), tokenize or "13a")
    elif experiment and by and metric:
        from ablations.compare import mlflow_source
        from ablations.compare.experiment import read_experiment

        _refuse({**for_files, "NAME=GLOB": rows}, "--experiment")
        if store and tracking_uri:
            raise InputError("Give --store or --tracking-uri, not both.")
        margins = _margins(margin or [], metric)
        metrics, guesses = _metrics(list(dict.fromkeys(metric)), goal or [])
        uri = mlflow_source.tracking_uri(tracking_uri, store, options.DEFAULT_STORE)
        client = context.with_resource(mlflow_source.reading(uri))  # the report reads curves later
        results = read_experiment(client, experiment, by, metrics, filter_string or "")
        results = replace(results, warnings=[*guesses, *results.warnings])
    else:
        raise InputError(USAGE)

    command = _command({**for_files, **for_mlflow, "--base": base, "--margin": margin}, rows or [])
    table = build_table(replace(_with_base(results, base), margins=margins, command=command))
    print_sheet(sheet := sheet_of(table), format)
    if output:
        from ablations.report.page import render_page

        write_file(output, render_page(sheet))


def _refuse(given: Mapping[str, object], form: str) -> None:
    for name, value in given.items():
        if value:
            raise InputError(f"{name} does not go with {form}. {USAGE}")


def _keyed(option: str, text: str, metrics: Sequence[str]) -> tuple[str | None, str]:
    """`[KEY=]VALUE` -> the metric, if one is named, and the value."""
    key, _, value = text.rpartition("=")
    if not key:
        return None, value
    if key in metrics or key.lower() in metrics:
        return key if key in metrics else key.lower(), value
    raise InputError(f"{option} {text}: the metrics are {', '.join(metrics)}.")


def _margins(texts: Sequence[str], metrics: Sequence[str]) -> dict[str, float]:
    margins = {}
    for text in texts:
        key, value = _keyed("--margin", text, metrics)
        try:
            size = float(value)
        except ValueError:
            size = math.nan
        if not 0 < size < math.inf:
            raise InputError(f"--margin {text}: a margin is a number above 0.")
        margins[key or metrics[0]] = size
    return margins


def _metrics(names: Sequence[str], texts: Sequence[str]) -> tuple[list["Metric"], list[str]]:
    """With a warning for each whose direction had to be assumed."""
    from ablations.compare.metric_names import Goal, guess_goal, is_perplexity
    from ablations.records.results import Metric

    given: dict[str | None, Goal] = {}
    for text in texts:
        key, value = _keyed("--goal", text, names)
        if value not in ("min", "max"):
            raise InputError(f"--goal {text}: a goal is min or max.")
        given[key] = "min" if value == "min" else "max"
    metrics, warnings = [], []
    for name in names:
        goal = given.get(name) or given.get(None) or guess_goal(name)
        if goal is None:
            warnings.append(f"Taking a higher {name} as better. If not, pass --goal {name}=min.")
        metrics.append(Metric(name, name, goal or "max", log=is_perplexity(name)))
    return metrics, warnings


def _with_base(results: "StudyResults", name: str | None) -> "StudyResults":
    """Moves the base to the top, and keeps as each row's changes only what differs from it."""
    base = next((row for row in results.rows if name in (None, row.name)), None)
    if base is None:
        names = ", ".join(f"'{row.name}'" for row in results.rows)
        raise InputError(f"--base: there is no row '{name}'. The rows are {names}.")
    rows = [
        replace(row, changes={k: v for k, v in row.changes.items() if v != base.changes[k]})
        for row in sorted(results.rows, key=lambda row: row is not base)
    ]
    return replace(results, rows=rows)


def _command(given: Mapping[str, object], rows: Sequence[str]) -> str:
    from ablations.tracking.mlflow_client import redact

    words = ["ablate", "compare"]
    for name, value in given.items():
        for item in value if isinstance(value, list) else filter(None, [value]):
            words += [name, redact(str(item))]
    return shlex.join([*words, *rows])
