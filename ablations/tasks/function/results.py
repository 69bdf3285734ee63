"""What a function returns or yields, as files in its run's folder, and as scores from those."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from ablations.records.plan import Setup
from ablations.records.results import TEST, VALIDATION
from ablations.store.archive import PREDICTIONS
from ablations.store.files import write_bytes
from ablations.tasks.prediction_files import COLUMNS, REQUIRED, file_stem
from ablations.tasks.reported_metrics import names_on_test
from lightning_modules.errors import InputError

RETURNED = "metrics.json"
_UNNAMED = ""
"""The key of a bare number."""
_SETS = dict.fromkeys(("predictions", "val", "validation"), VALIDATION)


def _plain(value: Any) -> Any:
    """Arrays, tensors and Series as lists, and their scalars as numbers."""
    if isinstance(value, list | tuple):
        return [x.tolist() if hasattr(x, "tolist") else x for x in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _is_table(value: Any) -> bool:
    return hasattr(value, "keys") and set(REQUIRED) <= set(value.keys())


def _is_score(value: Any) -> bool:
    each = value if isinstance(value, list) else [value]
    return all(isinstance(x, int | float) for x in each)


class Returned:
    """The latest value of everything that a function has given."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self._tables: dict[str, Any] = {}

    def add(self, given: Any, within: str = "") -> dict[str, Any]:
        """Returns the values in it. What is nested goes by a name such as `arc/accuracy`."""
        if _is_table(given):
            self._tables[file_stem(_SETS.get(within, within or VALIDATION))] = given
            if not isinstance(given, Mapping):
                return {}
            given = {name: x for name, x in given.items() if name not in COLUMNS}
        found: dict[str, Any] = {}
        if isinstance(given, Mapping):
            for name, inner in given.items():
                found |= self.add(inner, f"{within}/{name}" if within else str(name))
        elif _is_score(value := _plain(given)) or within.endswith("group"):
            self.values[within] = found[within] = value
        elif not within and given is not None:
            raise InputError(
                f"the function gave a {type(given).__name__}. It must give a number, a dict of "
                "scores, or a DataFrame with the columns label and prediction"
            )
        return found

    def write(self, folder: Path) -> None:
        write_bytes(folder / RETURNED, json.dumps(self.values, default=str).encode())
        for stem, table in self._tables.items():
            columns = {name: _plain(table[name]) for name in COLUMNS if name in table}
            if not all(isinstance(x, list) for x in columns.values()) or (
                len(set(map(len, columns.values()))) > 1
            ):
                raise InputError(f"its {', '.join(columns)} must have one value for each example")
            rows = (dict(zip(columns, x, strict=True)) for x in zip(*columns.values(), strict=True))
            if PREDICTIONS.fullmatch(name := f"{stem}.jsonl"):
                text = "".join(f"{json.dumps(row, default=str)}\n" for row in rows)
                write_bytes(folder / name, text.encode())


def by_metric(values: Mapping[str, Any], metrics: Sequence[str]) -> dict[str, Any]:
    """A bare number is the study's metric, if it has just one."""
    unnamed = {_UNNAMED: metrics[0]} if len(metrics) == 1 else {}
    return {unnamed.get(name, name): x for name, x in values.items()}


class FunctionReport:
    def __init__(self, folder: Path, setup: Setup) -> None:
        self._values = by_metric(json.loads((folder / RETURNED).read_bytes()), list(setup.goals))
        self._lists = setup.config["lists"]

    def _find(self, name: str, evaluation_set: str) -> tuple[str, Any]:
        spellings = {
            VALIDATION: [*(f"{x}/{name}" for x in (VALIDATION, *_SETS)), name],
            TEST: names_on_test(name),
        }.get(evaluation_set, [f"{evaluation_set}/{name}"])
        return next(((x, self._values[x]) for x in spellings if x in self._values), (name, None))

    def score(self, metric: str, evaluation_set: str) -> tuple[float | None, list[float] | None]:
        name, value = self._find(metric, evaluation_set)
        if not (isinstance(value, list) and value):
            return None if value in (None, []) else float(value), None
        if self._lists == "history":
            return float(value[-1]), None
        is_right_or_wrong = set(value) <= {0, 1} and len(value) > 20
        if not (self._lists or is_right_or_wrong or self.groups(evaluation_set)):
            raise InputError(
                f"the function gave {len(value):,} values for {name}. Add 'lists: examples' to the "
                "study if there is one for each example, or 'lists: history' to take the last. "
                "Finished runs are then read again, not trained again"
            )
        return fmean(value), list(map(float, value))

    def groups(self, evaluation_set: str) -> Sequence[Any] | None:
        found = self._find("group", evaluation_set)[1]
        return found if isinstance(found, list) else None

    def lacks(self, metric: str, evaluation_set: str) -> InputError:
        name = metric if evaluation_set == VALIDATION else f"{evaluation_set}/{metric}"
        given = ", ".join(x or "a number without a name" for x in self._values)[:200]
        return InputError(f"the function gave no '{name}'" + (f", only {given}" if given else ""))

    def how_to_predict(self, evaluation_set: str) -> str:
        where = "" if evaluation_set == VALIDATION else f", under the key '{evaluation_set}'"
        return f"return a DataFrame with the columns label and prediction{where}"
