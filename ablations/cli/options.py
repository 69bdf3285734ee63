"""Options that several commands share."""

import functools
import inspect
import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from ablations.study.overrides import Overrides, parse_assignments

Study = Annotated[str, Argument(metavar="STUDY", help="A study's file or name.")]
Run = Annotated[str, Argument(metavar="RUN", help="A run's id, or its first characters.")]
Languages = Annotated[
    str | None, Option(metavar="PAIR", help="Source and target, such as en-de or pt-BR,en.")
]
Store = Annotated[Path, Option(metavar="DIR", help="Where runs are kept.")]
Split = Annotated[
    str | None, Option(metavar="NAME", help="The evaluation set to show, such as valid or test.")
]
Format = Annotated[
    Literal["text", "markdown", "latex", "csv", "json"],
    Option("--format", case_sensitive=False, help="How to print the result."),
]

Details = Annotated[
    bool, Option("--details", help="Also intervals, p, costs, run ids and every note.")
]
Metrics = Annotated[
    list[str] | None, Option("--metric", metavar="NAME", help="Show this metric; repeatable.")
]

DEFAULT_STORE = Path("mlruns")

TrackingUri = Annotated[
    str | None,
    Option(metavar="URI", help="An MLflow server. Default: MLFLOW_TRACKING_URI, or the store."),
]
OptunaStorage = Annotated[
    str | None, Option(metavar="URI", help="A database for Optuna. Default: the store.")
]
Workers = Annotated[
    int | None, Option(metavar="N", help="Runs at once. Default: one per core or GPU.")
]
Threads = Annotated[int, Option(metavar="N", help="CPU threads for each run.")]
PlainFormat = Annotated[
    Literal["text", "json"],
    Option("--format", case_sensitive=False, help="How to print the result."),
]


def _overrides(
    scale: Annotated[
        str | None,
        Option(metavar="NAME", help="A preset of data, model and training; see `ablate list`."),
    ] = None,
    data: Annotated[
        Path | None, Option(metavar="PATH", help="A corpus on disk, in place of the study's data.")
    ] = None,
    languages: Languages = None,
    seeds: Annotated[
        str | None,
        Option(
            metavar="N",
            help="Seeds 1 to N; a list, 4,9; or 3..20, to add seeds while inconclusive.",
        ),
    ] = None,
    settle: Annotated[
        list[str] | None,
        Option(
            metavar="METRIC", help="With a range of seeds: the metric to add them for; repeatable."
        ),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change the baseline; repeatable."),
    ] = None,
    without: Annotated[
        list[str] | None, Option(metavar="VARIANT", help="Leave this variant out; repeatable.")
    ] = None,
) -> Overrides:
    count = int(seeds) if seeds and re.fullmatch(r"-?\d{1,30}", seeds) else seeds
    settings = parse_assignments(assignments or [])
    return Overrides(scale, data, languages, count, settings, names(settle), tuple(without or ()))


def names(given: list[str] | None) -> tuple[str, ...]:
    """Of a flag that is repeated, or has commas."""
    return tuple(name.strip() for text in given or () for name in text.split(","))


def with_overrides(command: Callable[..., None]) -> Callable[..., None]:
    """Puts the flags that change a study in the place of the command's first argument."""
    flags = inspect.signature(_overrides).parameters
    _, study, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def parsed(**given: Any) -> None:
        command(_overrides(**{name: given.pop(name) for name in flags}), **given)

    parameters = [x.replace(kind=x.KEYWORD_ONLY) for x in (study, *flags.values(), *own)]
    parsed.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    parsed.__annotations__ = {x.name: x.annotation for x in parameters}
    return parsed


def store_flag(store: Path) -> str:
    """For a command that we suggest."""
    return "" if store == DEFAULT_STORE else f" --store {shlex.quote(str(store))}"
