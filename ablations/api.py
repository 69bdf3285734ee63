"""The two Python functions. They import what they need when called, to keep `ablate` quick."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from ablations.report.notebook import Result
    from ablations.report.sheets import Sheet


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
    from ablations.execution.engines import Resources
    from ablations.store.store import Store
    from ablations.study.overrides import Overrides
    from ablations.tracking.trackers import Servers
    from ablations.workflows.running import run_study

    finished = run_study(
        study,
        Overrides(scale, data, languages, seeds, set or {}),
        Store(store),
        Resources("local", workers, threads, devices),
        Servers.given(tracking_uri, optuna_storage),
        retrain,
    )
    return _result(finished.sheet)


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
    from ablations.store.store import Store
    from ablations.study.overrides import Overrides
    from ablations.workflows.tabling import find_sheet

    overrides = Overrides(scale, data, languages, seeds, set or {})
    return _result(find_sheet(study, overrides, Store(store), split))


def _result(found: "Sheet") -> "Result":
    from ablations.report.notebook import Result

    for warning in found.warnings:
        warnings.warn(warning, stacklevel=3)
    return Result(found)
