"""What a module's validations and its test logged, and which of that a study's metrics mean."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from ablations.store.files import read_json
from ablations.store.folders import TrainingFolder
from ablations.tasks.contract import Evaluation
from ablations.tasks.reported_metrics import evaluation_of, names_on_test
from lightning_modules.errors import InputError

SCORES = "scores.json"
"""Beside the weights: all that was logged on each split, and how much the run trained."""
_SUFFIX = re.compile(r"(_epoch)?(/dataloader_idx_\d+)?$")
_ROUNDING = 1e-3


class Logged(TypedDict):
    values: dict[str, float]
    examples: dict[str, list[float]]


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


def never_logged(name: str, logged: Sequence[str]) -> InputError:
    there = f"it logs {', '.join(logged)}" if logged else "it logs nothing"
    return InputError(f"the module never logs '{name}' in validation; {there}")


def evaluations(
    scored: Mapping[str, Logged], goals: Mapping[str, Literal["min", "max"]]
) -> dict[str, Evaluation]:
    found: dict[str, Evaluation] = {}
    for split, logged in scored.items():
        picked = {name: find(name, logged, split) for name in goals}
        values = {name: x for name, (x, _) in picked.items() if x is not None}
        if split == "valid" and (absent := [name for name in goals if name not in values]):
            raise never_logged(absent[0], list(logged["values"]))
        found[split] = evaluation_of(values, {name: x for name, (_, x) in picked.items() if x})
    return found


def unused_examples(logged: Logged, names: Sequence[str], split: str) -> list[str]:
    """The metrics whose values by example do not average to what was logged."""
    return [
        name
        for name in names
        if any(x in logged["examples"] for x in spellings(name, split))
        and find(name, logged, split)[1] is None
    ]
