"""A study's rows: the base, then `variants`, `vary` and `grid`. All are validated here."""

import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ablations.study.changes import (
    Layer,
    Setting,
    anchored,
    flatten,
    is_factor,
    layered,
    multiplied,
)
from ablations.study.loading import Study
from ablations.tasks import Config
from lightning_modules.errors import InputError

MAX_ROWS = 1000
MAX_RUNS = 100_000


@dataclass(frozen=True)
class Row:
    name: str
    place: str
    settings: Layer
    config: Config
    changes: dict[str, Any]
    cell: tuple[Any, ...] | None = None


def _axes(study: Study, section: str) -> dict[str, list[Setting]]:
    layer = flatten(study.document, (section,), getattr(study.file, section))
    axes = {}
    for key, setting in layer.items():
        listed = setting.value if isinstance(setting.value, list) else [setting.value]
        if not listed:
            raise InputError(f"{setting.place}: {key} has no values.")
        axes[key] = [replace(setting, value=value) for value in listed]
    return axes


def _label(key: str, value: Any, keys: list[str]) -> str:
    short = key.rpartition(".")[2]
    is_clear = sum(other.rpartition(".")[2] == short for other in keys) == 1
    return f"{short if is_clear else key} {value if isinstance(value, str) else json.dumps(value)}"


def _row(study: Study, base: Config, name: str, place: str, changes: Layer) -> Row:
    concrete = multiplied(anchored(changes, study.path.parent), lambda: base)
    settings = layered(study.base, concrete)
    config = study.resolve(settings, name)
    # Paths read as the user wrote them; everything else as it was understood.
    shown = {
        key: config.get(key, s.value) if is_factor(s.value) or concrete[key] == s else s.value
        for key, s in changes.items()
    }
    return Row(name, place, settings, config, shown)


def _unnamed_row(study: Study, base: Config, changes: Layer, keys: list[str]) -> Row:
    def name(shown: dict[str, Any]) -> str:
        return ", ".join(_label(key, value, keys) for key, value in shown.items())

    written = name({key: setting.value for key, setting in changes.items()})
    row = _row(study, base, written, next(iter(changes.values())).place, changes)
    return replace(row, name=name(row.changes))


def _candidates(study: Study, base: Config) -> Iterator[tuple[Row, bool]]:
    """Each row, and whether it has a name of its own."""
    document, vary, grid = study.document, _axes(study, "vary"), _axes(study, "grid")
    cells = math.prod(map(len, grid.values())) if grid else 0
    count = len(study.file.variants) + sum(map(len, vary.values())) + cells
    if count > MAX_ROWS:
        place = document.place("grid" if grid else "vary" if vary else "variants")
        raise InputError(f"{place}: that makes {count:,} rows; a study may have {MAX_ROWS:,}.")
    runs = (count + 1) * (len(study.seeds) + (study.file.tune.trials if study.file.tune else 0))
    if runs > MAX_RUNS:
        place = "--seeds" if study.overrides.seeds else document.place("seeds")
        raise InputError(f"{place}: that makes {runs:,} runs; a study may have {MAX_RUNS:,}.")
    for name, changes in study.file.variants.items():
        place = document.place("variants", name)
        if not name.strip() or len(name) > 200:
            raise InputError(f"{place}: a row's name must have 1 to 200 characters.")
        yield _row(study, base, name, place, flatten(document, ("variants", name), changes)), True
    keys = list({*vary, *grid})
    for key, settings in vary.items():
        for setting in settings:
            yield _unnamed_row(study, base, {key: setting}, keys), False
    for cell in itertools.product(*grid.values()) if grid else ():
        row = _unnamed_row(study, base, dict(zip(grid, cell, strict=True)), keys)
        yield replace(row, cell=tuple(row.changes.values())), False


def expand_rows(study: Study) -> list[Row]:
    base = study.resolve(study.base)
    rows = {"base": Row("base", study.document.place("base"), study.base, base, {})}
    for row, named in _candidates(study, base):
        twin = rows["base"] if row.config == base else rows.get(row.name)
        if not named and twin and twin.config == row.config:
            rows[twin.name] = replace(twin, cell=twin.cell or row.cell)
        elif row.name in rows:
            other = "the first row" if row.name == "base" else f"the one at {rows[row.name].place}"
            raise InputError(f"{row.place}: two rows are named '{row.name}': this and {other}.")
        else:
            rows[row.name] = row
    return list(rows.values())


def grid_axes(study: Study, rows: list[Row]) -> dict[str, list[Any]]:
    cells = [row.cell for row in rows if row.cell is not None]
    axes: dict[str, list[Any]] = {}
    for n, (key, settings) in enumerate(_axes(study, "grid").items()):
        written = [setting.value for setting in settings]
        found = [cell[n] for cell in cells]
        unique = [value for at, value in enumerate(found) if value not in found[:at]]
        axes[key] = written if all(value in unique for value in written) else unique
    return axes
