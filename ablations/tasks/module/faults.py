"""Which runs of the first release its faults can have touched. No code of the user's is run."""

import ast
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from ablations.records.plan import Setup
from ablations.store.folders import RunFolder, TrainingFolder
from ablations.tasks.contract import Fault
from ablations.tasks.module.signatures import names_a_file
from ablations.tasks.module.source_text import source_text, source_texts

_PROGRESS = r"current_epoch|global_step"
_STATE = rf"{_PROGRESS}|\.(trainer|optimizers|lr_schedulers)\b|def (setup|on_)|_grad\b|\w ?[-+*/]="
_TAKES_TEXT = re.compile(
    r"\b(str|Literal|Any|Path|object|[Dd]ict|Mapping|DictConfig)\b|^[Ll]ist$|^[Tt]uple$"
)


def _mentions(setup: Setup, pattern: str) -> bool:
    """Also if the source can no longer be read."""
    return (text := source_text(setup)) is None or bool(re.search(pattern, text))


def departs_from_its_curve(
    setup: Setup, folder: TrainingFolder, scores: Mapping[str, float]
) -> bool:
    """Whether scoring may have seen another module than the last validation did."""
    last = next(reversed(folder.history()), {})
    agree = all(
        math.isclose(x, last.get(name, math.nan), rel_tol=1e-5) for name, x in scores.items()
    )
    return not agree and _mentions(setup, _STATE)


def _was_scored_afresh(setup: Setup, folder: RunFolder) -> bool:
    if (record := folder.record()) is None or (trained := folder.training.trained()) is None:
        return False
    if record.status != "finished":  # an infinite score may be the fault's doing
        return trained.status == "finished" and _mentions(setup, _STATE)
    is_tested_by_progress = "test" in record.splits and _mentions(setup, _PROGRESS)
    scores = record.splits["valid"].metrics
    return is_tested_by_progress or departs_from_its_curve(setup, folder.training, scores)


def _lacks_a_test_score(setup: Setup, folder: RunFolder) -> bool:
    record = folder.record()
    tested = record.splits.get("test") if record else None
    return tested is not None and any(name not in tested.metrics for name in setup.goals)


def _parameters(text: str) -> Iterator[tuple[str, ast.expr | None, ast.expr | None]]:
    """Each constructor's arguments and each class's fields, with annotation and default."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            given = node.args
            defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults
            pairs = zip(
                [*given.args, *given.kwonlyargs], [*defaults, *given.kw_defaults], strict=False
            )
            yield from ((x.arg, x.annotation, default) for x, default in pairs)
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            yield node.target.id, node.annotation, node.value


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for x in value for text in _texts_in(x)]
    return [value] if isinstance(value, str) and not names_a_file(value) else []


def _got_text_for_another_type(setup: Setup) -> bool:
    given = {
        key.rpartition(".")[2]: texts
        for key, value in setup.config.items()
        if key.startswith(("module.", "datamodule.")) and (texts := _texts_in(value))
    }
    if not given:
        return False
    if (files := source_texts(setup)) is None:
        looks_typed = re.compile(r"(?i)on|off|yes|no|true|false|[yntf]|[-+.\d_e]+")
        return any(looks_typed.fullmatch(text) for texts in given.values() for text in texts)
    for name, annotation, default in (x for text in files for x in _parameters(text)):
        usual = getattr(default, "value", None)
        if name in given and not isinstance(usual, str):
            is_number = type(usual) in (bool, int, float)
            if not _TAKES_TEXT.search(ast.unparse(annotation)) if annotation else is_number:
                return True
    return False


FAULTS = (
    Fault(2, "scoring", "a score from a fresh Trainer", lambda _: True, _was_scored_afresh),
    Fault(2, "scoring", "no score on the test split", lambda _: True, _lacks_a_test_score),
    Fault(
        2, "training", "text where its constructor takes another type", _got_text_for_another_type
    ),
)
