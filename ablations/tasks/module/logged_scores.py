"""What a module's validations and its test logged, and which of that a study's metrics mean."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict, TypeVar

from ablations.records.results import TEST, VALIDATION
from ablations.store.archive import PREDICTIONS
from ablations.store.files import read_json
from ablations.store.folders import TrainingFolder
from ablations.tasks.prediction_files import Columns, file_stem
from ablations.tasks.reported_metrics import names_on_test
from lightning_modules.errors import InputError

V = TypeVar("V")
SCORES = "scores.json"
"""Beside the weights: all that was logged on each split, and how much the run trained."""
_SUFFIX = re.compile(r"(_epoch)?(/dataloader_idx_\d+)?$")
_ROUNDING = 1e-3


class Logged(TypedDict):
    values: dict[str, float]
    examples: dict[str, list[float]]
    columns: NotRequired[dict[str, Columns]]
    """Predictions and groups: by benchmark, and under "" those of the split itself."""


def read_scores(folder: TrainingFolder) -> dict[str, Any] | None:
    record: dict[str, Any] | None = read_json(folder.path / SCORES)
    return record


def spellings(name: str, split: str) -> list[str]:
    """Lightning adds `_epoch` to what is also logged by step, and an index to a second loader's."""
    found = _SUFFIX.search(name)
    assert found is not None
    stem, index = name[: found.start()], found[2] or ""
    stems = [stem] if split == "valid" else [*names_on_test(stem), stem]
    indices = [index, ""] if index == "/dataloader_idx_0" else [index]
    names = [x + epoch + i for x in stems for i in indices for epoch in ("", "_epoch")]
    return [name, *names] if split == "valid" else names


def find(name: str, logged: Logged, split: str) -> tuple[float | None, list[float] | None]:
    """Its value, and its examples' if their mean is that value."""
    names = spellings(name, split)
    value = next((logged["values"][x] for x in names if x in logged["values"]), None)
    examples = next((logged["examples"][x] for x in names if x in logged["examples"]), None)
    if not examples:
        return value, None
    mean = sum(examples) / len(examples)
    agrees = value is None or math.isclose(mean, value, rel_tol=_ROUNDING, abs_tol=1e-6)
    return mean if value is None else value, examples if agrees else None


def never_logged(name: str, logged: Sequence[str], where: str = "validation") -> InputError:
    there = f"it logs {', '.join(logged)}" if logged else "it logs nothing"
    return InputError(f"the module never logs '{name}' in {where}; {there}")


def plain_name(name: str) -> str:
    return _SUFFIX.sub("", name)


def benchmark_loop(scored: Mapping[str, Logged], benchmark: str) -> Logged:
    """The test, if it reports anything of the benchmark; otherwise the validation."""
    test = scored.get(TEST, Logged(values={}, examples={}))
    names = (*test["values"], *test["examples"], *(f"{x}/" for x in test.get("columns", {})))
    return test if any(x.startswith(f"{benchmark}/") for x in names) else scored[VALIDATION]


def stored_files(scored: Mapping[str, Logged], **record: Any) -> dict[str, bytes]:
    """Predictions go into the files that a script would write, apart from the scores."""
    by_set = {split: logged.get("columns", {}).get("") for split, logged in scored.items()}
    for name in {x for logged in scored.values() for x in logged.get("columns", {}) if x}:
        by_set.setdefault(name, benchmark_loop(scored, name).get("columns", {}).get(name))
    files = {}
    for name, columns in by_set.items():
        if columns and PREDICTIONS.fullmatch(file := f"{file_stem(name)}.jsonl"):
            rows = (dict(zip(columns, x, strict=True)) for x in zip(*columns.values(), strict=True))
            files[file] = "".join(f"{json.dumps(row)}\n" for row in rows).encode()
    splits = {
        split: {**logged, "columns": {name: {} for name in logged.get("columns", {})}}
        for split, logged in scored.items()
    }
    return files | {SCORES: json.dumps({"splits": splits, **record}).encode()}


class ModuleReport:
    def __init__(self, scored: Mapping[str, Logged]) -> None:
        self._scored = scored

    def score(self, metric: str, evaluation_set: str) -> tuple[float | None, list[float] | None]:
        if evaluation_set in (VALIDATION, TEST):
            logged = self._scored.get(evaluation_set)
            return find(metric, logged, evaluation_set) if logged else (None, None)
        name, logged = f"{evaluation_set}/{metric}", benchmark_loop(self._scored, evaluation_set)
        own = Logged(
            values=_of_any_loader(name, logged["values"]),
            examples=_of_any_loader(name, logged["examples"]),
        )
        return find(name, own, VALIDATION)

    def groups(self, evaluation_set: str) -> None:
        """A module's are among its predictions."""

    def lacks(self, metric: str, evaluation_set: str) -> InputError:
        if evaluation_set == VALIDATION:
            return never_logged(metric, list(self._scored[VALIDATION]["values"]))
        names = [name for logged in self._scored.values() for name in logged["values"]]
        return never_logged(f"{evaluation_set}/{metric}", names, "validation or testing")

    def how_to_predict(self, evaluation_set: str) -> str:
        prefix = "" if evaluation_set == VALIDATION else f"{evaluation_set}/"
        return f"return '{prefix}label' and '{prefix}prediction' from one loader's steps"


def _of_any_loader(name: str, logged: Mapping[str, V]) -> dict[str, V]:
    """A benchmark's name says which data it is, so its loader's index does not matter."""
    found = {key: x for key, x in logged.items() if plain_name(key) == name}
    if len(set(map(repr, found.values()))) > 1:
        raise InputError(f"the module reports {' and '.join(found)}; give each its own benchmark")
    return {plain_name(key): x for key, x in found.items()}


def unused_examples(logged: Logged, names: Sequence[str], split: str) -> list[str]:
    """The metrics whose values by example do not average to what was logged."""
    return [
        name
        for name in names
        if any(x in logged["examples"] for x in spellings(name, split))
        and find(name, logged, split)[1] is None
    ]
