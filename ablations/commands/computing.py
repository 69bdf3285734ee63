"""A study that trains nothing: a function measures its table, and the store keeps it."""

from pathlib import Path
from typing import Any

from ablations.report.sheets import Sheet, panel_of
from ablations.store.files import file_name, read_json, write_json
from ablations.store.store import Store
from ablations.study.loading import Study
from lightning_modules.errors import InputError
from lightning_modules.plugins import load_class


def _title(study: Study) -> str:
    return f"{study.name} ({study.scale})"


def _file(title: str, store: Store) -> Path:
    return store.root / "computed" / f"{file_name(title)}.json"


def _sheet(stored: dict[str, Any]) -> Sheet:
    panels = [panel_of(title, lines) for title, lines in stored["panels"].items()]
    data = {key: value for key, value in stored.items() if key != "panels"}
    return Sheet(stored["title"], stored["scope"], panels, stored["notes"], data, stored["rows"])


def compute_sheet(study: Study, store: Store) -> Sheet:
    config = study.resolve(study.base)
    store.create()
    measured = load_class(str(study.file.computed))(config["model.d_model"])
    stored = {"study": study.name, "title": _title(study), "split": None, **measured}
    write_json(_file(_title(study), store), stored)
    return _sheet(stored)


def titled_sheet(title: str, store: Store) -> Sheet | None:
    stored = read_json(_file(title, store))
    return _sheet(stored) if stored and stored["title"] == title else None


def stored_sheet(study: Study, store: Store) -> Sheet:
    paths = [_file(_title(study), store)]
    if not study.overrides:  # as it was last run
        paths = sorted(store.root.glob("computed/*.json"), key=lambda path: -path.stat().st_mtime)
    for path in paths:
        if (stored := read_json(path)) and stored["study"] == study.name:
            return _sheet(stored)
    raise InputError(f"{study.name} has not been run in {store.root}. First: {study.command}")


def nothing_to_train(study: Study) -> Sheet:
    data: dict[str, Any] = {"study": study.name, "title": _title(study), "split": None, "rows": []}
    return Sheet(_title(study), "measured in about a minute, with no training", [], [], data, [])
