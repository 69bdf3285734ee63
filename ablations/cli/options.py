"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from ablations.study.loading import Overrides

Study = Annotated[str, Argument(metavar="STUDY", help="A shipped study's name, or a study file.")]
Run = Annotated[str, Argument(metavar="RUN", help="A run's id, or its first characters.")]
Scale = Annotated[str | None, Option(metavar="NAME", help="demo, quick, laptop, full or paper.")]
Data = Annotated[
    Path | None, Option(metavar="PATH", help="A corpus on disk, in place of the study's data.")
]
Languages = Annotated[
    str | None, Option(metavar="PAIR", help="Source and target, such as en-de or pt-BR,en.")
]
Seeds = Annotated[int | None, Option(metavar="N", help="Use seeds 1 to N.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the base; repeatable.")
]
Store = Annotated[Path, Option(metavar="DIR", help="Where runs are kept.")]
Split = Annotated[
    Literal["valid", "test"] | None, Option(case_sensitive=False, help="The split to show.")
]
Format = Annotated[
    Literal["text", "markdown", "latex", "csv", "json"],
    Option("--format", case_sensitive=False, help="How to print the result."),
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


def overrides(
    scale: str | None,
    data: Path | None,
    languages: str | None,
    seeds: int | None,
    assignments: list[str] | None,
) -> "Overrides":
    from ablations.study.loading import Overrides, parse_assignments

    return Overrides(scale, data, languages, seeds, parse_assignments(assignments or []))
