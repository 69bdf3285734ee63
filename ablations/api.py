"""The two Python functions. They import what they need when called, to keep `ablate` quick."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from ablations.analysis.table import Table
    from ablations.report.sheets import Sheet
    from ablations.result import Result


def run(
    study: str | Path,
    *,
    scale: str | None = None,
    data: str | Path | None = None,
    languages: str | Sequence[str] | None = None,
    seeds: int | Sequence[int] | None = None,
    set: Mapping[str, Any] | None = None,
    store: str | Path = "mlruns",
    workers: int | None = None,
    threads: int = 1,
    devices: int = 1,
    retrain: bool = False,
    tracking_uri: str | None = None,
    optuna_storage: str | None = None,
) -> "Result":
    """Trains what is missing and returns the table, like `ablate run`.

    Bad input raises `InputError`. A run that fails is in the table, with its cause.
    """
    from ablations.commands.running import run_study
    from ablations.execution.engines import Resources
    from ablations.store.store import Store
    from ablations.store.trackers import Servers
    from ablations.study.loading import Overrides

    finished = run_study(
        study,
        Overrides(scale, data, languages, seeds, set or {}),
        Store(store),
        Resources("local", workers, threads, devices),
        Servers.given(tracking_uri, optuna_storage),
        retrain,
    )
    return _result(finished.outcome)


def table(
    study: str | Path,
    *,
    scale: str | None = None,
    data: str | Path | None = None,
    languages: str | Sequence[str] | None = None,
    seeds: int | Sequence[int] | None = None,
    set: Mapping[str, Any] | None = None,
    store: str | Path = "mlruns",
    split: Literal["valid", "test"] | None = None,
) -> "Result":
    """The table so far, like `ablate table`. Given only a name: the study as it was last run."""
    from ablations.commands.finding import find_table
    from ablations.store.store import Store
    from ablations.study.loading import Overrides

    overrides = Overrides(scale, data, languages, seeds, set or {})
    return _result(find_table(study, overrides, Store(store), split))


def _result(found: "Table | Sheet") -> "Result":
    from ablations.result import Result

    for warning in found.warnings:
        warnings.warn(warning, stacklevel=3)
    return Result(found)
