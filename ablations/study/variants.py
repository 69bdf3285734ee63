"""A study's variants: in each setting the baseline, then `parts`, `variants`, `vary` and `grid`."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ablations.records.plan import full_name, own_name
from ablations.study.changes import (
    Layer,
    Setting,
    anchored,
    flatten,
    is_factor,
    layered,
    multiplied,
)
from ablations.study.designs import changes_of, designed_rows
from ablations.study.loader import Study
from ablations.study.omissions import require_variants
from ablations.tasks.benchmarks import BENCHMARKS
from ablations.tasks.contract import Config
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
    setting: str | None = None
    against: str | None = None
    parts: Sequence[str] = ()
    parent: "Row | None" = None

    @property
    def own_name(self) -> str:
        return own_name(self.name, self.setting)


def base_of(rows: Sequence[Row], row: Row) -> Row:
    return next(other for other in rows if other.setting == row.setting)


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


def _require_within_limits(study: Study) -> None:
    file, vary, grid = study.file, _axes(study, "vary"), _axes(study, "grid")
    counts = {
        "grid": math.prod(map(len, grid.values())) if grid else 0,
        "vary": sum(map(len, vary.values())),
        "variants": len(file.variants),
        "parts": len(file.parts) * len(file.design or ["add-one"]),
    }
    if "factorial" in file.design:
        counts["parts"] += 2 ** len(file.parts) - 1 - len(file.parts)
    count = (sum(counts.values()) + 1) * (len(file.across) or 1) - 1
    if count > MAX_ROWS:
        place = study.document.place(next((x for x in counts if counts[x]), "across"))
        raise InputError(f"{place}: that makes {count:,} variants; a study may have {MAX_ROWS:,}.")
    runs = (count + 1) * (len(study.seeds) + (file.tune.trials if file.tune else 0))
    if runs > MAX_RUNS:
        place = "--seeds" if study.overrides.seeds else study.document.place("seeds")
        raise InputError(f"{place}: that makes {runs:,} runs; a study may have {MAX_RUNS:,}.")
    for section in ("variants", "parts", "across"):
        for name in getattr(file, section):
            if not name.strip() or len(name) > 200:
                place = study.document.place(section, name)
                raise InputError(f"{place}: a name must have 1 to 200 characters.")


def _candidates(study: Study, base: Config) -> Iterator[tuple[Row, bool]]:
    """Each variant, and whether it has a name of its own."""
    document, vary, grid = study.document, _axes(study, "vary"), _axes(study, "grid")
    for name, parts, against in designed_rows(study):
        row = _row(study, base, name, document.place("parts"), changes_of(study, parts))
        yield replace(row, parts=parts, against=against), True
    for name, changes in study.file.variants.items():
        place = document.place("variants", name)
        yield _row(study, base, name, place, flatten(document, ("variants", name), changes)), True
    keys = list({*vary, *grid})
    for key, settings in vary.items():
        for setting in settings:
            yield _unnamed_row(study, base, {key: setting}, keys), False
    for cell in itertools.product(*grid.values()) if grid else ():
        row = _unnamed_row(study, base, dict(zip(grid, cell, strict=True)), keys)
        yield replace(row, cell=tuple(row.changes.values())), False


def expand_rows(study: Study) -> list[Row]:
    """Validates them all."""
    rows, without = _all_rows(study), study.overrides.without
    removable = _removable(study, rows)
    if not study.file.include:
        require_variants(without, removable)
    gone = set(without).intersection(removable)
    return [row for row in rows if row.own_name not in gone]


def removable_variants(study: Study) -> list[str]:
    return _removable(study, _all_rows(study))


def _removable(study: Study, rows: Sequence[Row]) -> list[str]:
    """What --without can take. Those of `parts` stay, since they are compared with each other."""
    made = (row.own_name for row in rows if row.own_name != "base" and not row.parts)
    return list(dict.fromkeys([*study.listed, *made]))


def left_out(study: Study) -> list[str]:
    without = study.overrides.without
    return [name for name in removable_variants(study) if name in without] if without else []


def _all_rows(study: Study) -> list[Row]:
    _require_within_limits(study)
    if not study.file.across:
        return _rows_of(study)
    rows: dict[str, Row] = {}
    for setting, changes in study.file.across.items():
        layer = flatten(study.document, ("across", setting), changes)
        for row in _rows_of(study.with_layer(anchored(layer, study.path.parent))):
            if (name := full_name(row.name, setting)) in rows:
                raise InputError(f"{row.place}: two variants are named '{name}'.")
            rows[name] = replace(row, name=name, setting=setting)
    return list(rows.values())


def _rows_of(study: Study) -> list[Row]:
    base = study.resolve(study.base)
    rows = {"base": Row("base", study.document.place("base"), study.base, base, {})}
    for row, named in _candidates(study, base):
        twin = rows["base"] if row.config == base else rows.get(row.name)
        if not named and twin and twin.config == row.config:
            rows[twin.name] = replace(twin, cell=twin.cell or row.cell)
        elif row.name in rows:
            other = (
                "the first variant" if row.name == "base" else f"the one at {rows[row.name].place}"
            )
            raise InputError(f"{row.place}: two variants are named '{row.name}': this and {other}.")
        else:
            rows[row.name] = row
    parent = _parent(study, base)
    return [replace(row, parent=parent) for row in rows.values()]


def _parent(study: Study, base: Config) -> Row | None:
    document, changes = study.document, study.file.parent
    if changes is None and study.file.share_parent:
        raise InputError(f"{document.place('share_parent')}: share_parent needs a 'parent:'.")
    if changes is None:
        return None
    unscored = replace(study, base={key: x for key, x in study.base.items() if key != BENCHMARKS})
    layer = flatten(document, ("parent",), changes)
    return _row(unscored, base, "parent", document.place("parent"), layer)


def grid_axes(study: Study, rows: list[Row]) -> dict[str, list[Any]]:
    cells = [row.cell for row in rows if row.cell is not None]
    axes: dict[str, list[Any]] = {}
    for n, (key, settings) in enumerate(_axes(study, "grid").items() if cells else ()):
        written = [setting.value for setting in settings]
        found = [cell[n] for cell in cells]
        unique = [value for at, value in enumerate(found) if value not in found[:at]]
        axes[key] = written if all(value in unique for value in written) else unique
    return axes
