"""A study that trains nothing: a function measures its table, and the store keeps it."""

import contextlib
from pathlib import Path
from typing import Any

from ablations.report.sheets import Sheet, panel_of
from ablations.store.files import file_name, read_json, write_json
from ablations.store.store import HEX, Store
from ablations.study.loader import Study, load_study
from ablations.study.overrides import Overrides
from lightning_modules.errors import InputError
from lightning_modules.plugins import load_class


def _title(study: Study) -> str:
    return f"{study.name} ({study.scale})"


def _sheet(stored: dict[str, Any]) -> Sheet:
    panels = [panel_of(title, lines) for title, lines in stored["panels"].items()]
    data = {key: value for key, value in stored.items() if key != "panels"}
    return Sheet(stored["title"], stored["scope"], panels, stored["notes"], data, stored["rows"])


def compute_sheet(study: Study, store: Store | None) -> Sheet | None:
    """None for a study that trains. Without a store, only says what it would do."""
    if study.file.computed is None:
        return None
    head = {"study": study.name, "title": _title(study), "split": None}
    if store is None:
        scope = "measured in about a minute, with no training"
        return Sheet(_title(study), scope, [], [], {**head, "rows": []}, [])
    width = study.resolve(study.base)["model.d_model"]
    store.create()
    stored = head | load_class(study.file.computed)(width)
    write_json(store.root / "computed" / f"{file_name(_title(study))}.json", stored)
    return _sheet(stored)


def stored_sheet(name: str | Path, overrides: Overrides, store: Store) -> Sheet | None:
    """By its title; by its name or file, as it was last run, unless flags choose the preset."""
    paths = sorted(store.root.glob(f"computed/*-{HEX * 8}.json"), key=lambda x: -x.stat().st_mtime)
    for stored in filter(None, map(read_json, paths)):
        with contextlib.suppress(InputError):
            if stored["title"] == str(name) or (
                (study := load_study(name, overrides, outline=True)).file.computed
                and stored["study"] == study.name
                and (not overrides or stored["title"] == _title(study))
            ):
                return _sheet(stored)
    return None
