"""The source that a run's id hashed, for reading without running it."""

import ast
import re
from collections.abc import Collection

from ablations.records.plan import Setup
from lightning_modules.errors import InputError
from lightning_modules.plugins import fingerprint, sources

_SELECTING = re.compile(r"\bmonitor\b|EarlyStopping|ReduceLROnPlateau|best_model_path|should_stop")
_texts: dict[str, list[str]] = {}


def source_texts(setup: Setup) -> list[str] | None:
    """None if a file has since been edited, moved or removed."""
    try:
        for reference, hashed in setup.plugins.items():
            if hashed not in _texts and fingerprint(reference) == hashed:
                _texts[hashed] = [
                    x.read_text("utf-8-sig", errors="replace") for x in sources(reference).values()
                ]
        return [text for hashed in setup.plugins.values() for text in _texts[hashed]]
    except (InputError, KeyError):
        return None


def source_text(setup: Setup) -> str | None:
    return None if (texts := source_texts(setup)) is None else "\n".join(texts)


def own_modules(setup: Setup) -> set[str]:
    return {name for reference in setup.plugins for name in sources(reference)}


def selects_by_a_metric(setup: Setup, classes: Collection[type]) -> bool:
    """Whether one of these classes stops, schedules or reloads by what is logged.

    It errs towards yes, which only makes a table show the test split.
    """
    names = {base.__name__ for kind in classes for base in kind.__mro__}
    return any(
        isinstance(node, ast.ClassDef)
        and node.name in names
        and _SELECTING.search(ast.unparse(node))
        for text in source_texts(setup) or ()
        for node in ast.walk(ast.parse(text))
    )
