"""What has changed since a study was run. Finding out runs none of the user's code."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ablations.planning.origin import located
from ablations.planning.repeats import Repeats
from ablations.records.plan import Plan, with_parents
from ablations.store.store import Store
from ablations.study.document import parse_document, read_document
from ablations.tasks.abilities import TracksChanges
from ablations.tasks.registry import task_of
from lightning_modules.errors import InputError
from lightning_modules.plugins import fingerprint


def present_fingerprint(reference: str) -> str | None:
    """None if its file is gone, which changes no result."""
    try:
        return fingerprint(reference)
    except InputError as error:
        return None if str(error).startswith("there is no") else "broken"


def _meaning(value: Any) -> Any:
    prose = ("description", "notes")
    return {k: x for k, x in value.items() if k not in prose} if isinstance(value, dict) else value


def _is_edited(source: Path, text: str) -> bool:
    try:
        now = read_document(source, source.name).value
    except InputError:
        return source.exists()
    return bool(_meaning(now) != _meaning(parse_document(text, "").value))


def _changed(store: Store, plan: Plan, cache_folder: Path) -> Iterator[str]:
    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: moved(x) for name, x in value.items()}
        if not (isinstance(value, str) and value.startswith("/")):
            return value
        path, colon, name = value.rpartition(":") if ".py:" in value else (value, "", "")
        return f"{located(store, plan, path)}{colon}{name}"

    source = located(store, plan, plan.source)
    # `by_languages` runs another file's text.
    if _is_edited(source, plan.study_text) and b"by_languages" not in source.read_bytes():
        yield source.name
    task, present = task_of(plan.rows[0].setup), cache(present_fingerprint)
    repeats = Repeats(store)
    for row in plan.rows:
        for stored in row.setup.with_parent():
            for reference, hashed in stored.plugins.items():
                if present(moved(reference)) not in (None, hashed):
                    yield f"the code of {Path(reference).name}"
            config = {key: moved(value) for key, value in stored.config.items()}
            setup = stored.model_copy(update={"config": config})
            if isinstance(task, TracksChanges):
                yield from task.changed_data(setup, cache_folder)
        for run in with_parents(row.runs):
            yield from repeats.changes(setup, store.folder(run).record())
    for included in plan.included.values():
        yield from _changed(store, included.model_copy(update={"home": plan.home}), cache_folder)


def with_staleness(store: Store, plan: Plan) -> Plan:
    with store.cache_for_looking() as folder:
        changed = list(dict.fromkeys(_changed(store, plan, folder)))
    warning = (
        f"Out of date: {', '.join(changed)} changed since the study was last run. "
        "These are that run's numbers."
    )
    return plan.model_copy(update={"warnings": [warning, *plan.warnings]}) if changed else plan
