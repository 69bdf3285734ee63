"""The Python functions. They import what they need when called, to keep `ablate` quick."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lightning_modules.errors import InputError

if TYPE_CHECKING:
    import pandas

    from ablations.report.notebook import Result
    from ablations.report.sheets import Sheet


def run(
    study: str | Path | Mapping[str, Any],
    *,
    scale: str | None = None,
    data: str | Path | None = None,
    languages: str | Sequence[str] | None = None,
    seeds: int | str | Sequence[int] | None = None,
    set: Mapping[str, Any] | None = None,
    store: str | Path = "mlruns",
    workers: int | None = None,
    threads: int = 1,
    devices: int = 1,
    gpus: float | None = None,
    retrain: bool = False,
    tracking_uri: str | None = None,
    optuna_storage: str | None = None,
    settle: str | Sequence[str] = (),
    budget: str | None = None,
    without: str | Sequence[str] = (),
) -> "Result":
    """Trains what is missing and returns the table, like `ablate run`.

    `study` is a shipped study's name, a file, or a dict with a file's keys, in which `function`
    may be the function itself. Bad input raises `InputError`. A run that fails is in the table,
    with its cause.
    """
    from ablations.execution.engines import Resources
    from ablations.runner import Request, run_study
    from ablations.store.store import Store
    from ablations.study.overrides import Overrides
    from ablations.tracking.trackers import Servers

    finished = run_study(
        study,
        Overrides(scale, data, languages, seeds, set or {}, _names(settle), _names(without)),
        Store(store),
        Resources("local", workers, threads, devices, gpus),
        Servers.given(tracking_uri, optuna_storage),
        Request(retrain, budget=budget),
    )
    return _result(finished.sheet)


def table(
    study: str | Path,
    *,
    scale: str | None = None,
    data: str | Path | None = None,
    languages: str | Sequence[str] | None = None,
    seeds: int | str | Sequence[int] | None = None,
    set: Mapping[str, Any] | None = None,
    store: str | Path = "mlruns",
    split: str | None = None,
    settle: str | Sequence[str] = (),
    without: str | Sequence[str] = (),
) -> "Result":
    """The table so far, like `ablate table`. Given only a name: the study as it was last run."""
    from ablations.store.store import Store
    from ablations.study.overrides import Overrides
    from ablations.workflows.tables import find_sheet

    overrides = Overrides(scale, data, languages, seeds, set or {}, _names(settle), _names(without))
    return _result(find_sheet(study, overrides, Store(store), split))


def compare(
    frame: "pandas.DataFrame",
    by: str | Sequence[str],
    metric: str | Sequence[str],
    *,
    across: str | Sequence[str] = (),
    average: bool = False,
    example: str | Sequence[str] = (),
    group: str | None = None,
    goal: Literal["min", "max"] | Mapping[str, Literal["min", "max"]] | None = None,
    base: Any = None,
    margin: float | str | Mapping[str, float | str] | None = None,
    pool: str | Sequence[str] = (),
) -> "Result":
    """The table for a DataFrame with a line for each run, like `ablate compare FILE.csv`.

    `by` are the columns that name a run's variant. A NaN score is a diverged run.
    Each value of `across` gets a column, beside their Average; `average` is over the metrics.
    With `example`, a line is the example with that id, and `group` keeps related ones together.
    Runs that differ in a column in `pool` still count as seeds of one variant.
    A `margin` is a number, or a percentage of the baseline's mean, such as "2%".
    """
    from ablations.analysis.table import build_table
    from ablations.compare.options import Judging, Layout
    from ablations.compare.run_table import results_of
    from ablations.compare.sources import read_frame
    from ablations.report.sheets import sheet_of

    def as_flags(given: Any) -> list[str]:
        if isinstance(given, Mapping):
            return [f"{name}={value}" for name, value in given.items()]
        return [] if given is None else [str(given)]

    layout = Layout(
        _names(by), _names(metric), _names(across), _names(example), group, _names(pool)
    )
    if not layout.metrics or not (layout.by or layout.across or layout.example):
        raise InputError("compare needs a column for `by` and one for `metric`.")
    judging = Judging(
        as_flags(goal), as_flags(margin), None if base is None else str(base), average
    )
    results = results_of(read_frame(frame, layout), judging, [])
    return _result(sheet_of(build_table(results)))


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(dict.fromkeys(given))


def _result(found: "Sheet") -> "Result":
    from ablations.report.notebook import Result

    for warning in found.warnings:
        warnings.warn(warning, stacklevel=3)
    return Result(found)
