"""Settings as dotted keys that remember where they were set, and layers of them."""

import math
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from ablations.records.numerals import Numeral
from ablations.study.document import Address, Document
from lightning_modules.errors import InputError, SettingError
from lightning_modules.plugins import is_reference

_MIX, _SOURCES = "data.mix", "data.sources."
_PATH = re.compile(r"data\.(sources\.[^.]+(\.path)?|path)")
_ORIGIN = re.compile(r"(data(?:\.sources\.[^.]+)?)\.(path|hub|demo)")
_ORIGIN_KEYS = ("", ".path", ".hub", ".demo", ".config", ".revision")


@dataclass(frozen=True)
class Setting:
    value: Any
    place: str
    preset: bool = False
    inner_places: Mapping[str, str] = field(default_factory=dict)
    """Of the keys within a mapping that is one value."""


Layer = dict[str, Setting]
"""In the order of setting: the last is the likeliest cause of a conflict."""


def values(layer: Mapping[str, Setting]) -> dict[str, Any]:
    return {key: setting.value for key, setting in layer.items()}


def is_factor(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == ["times"]


def _is_whole_mix(value: Any) -> bool:
    """Under `vary` and `grid`, it lists values for single weights instead."""
    return isinstance(value, dict) and not any(isinstance(x, list) for x in value.values())


def flatten(
    document: Document, address: Address, mapping: Mapping[str, Any], prefix: str = ""
) -> Layer:
    layer: Layer = {}
    for name, value in mapping.items():
        key, inner = prefix + name.strip(), (*address, name)
        if key == _MIX and _is_whole_mix(value):
            places = {f"{key}.{source}": document.place(*inner, source) for source in value}
            found = {key: Setting(value, document.place(*inner), inner_places=places)}
        # An empty mapping is an empty section, or further in, a value.
        elif isinstance(value, dict) and not is_factor(value) and (value or "." not in key):
            found = flatten(document, inner, value, f"{key}.")
        elif value is None and key in ("data", "tokenizer", "model", "train", "decode", "evaluate"):
            found = {}
        else:
            found = {key: Setting(value, document.place(*inner))}
        add_once(layer, found)
    return layer


def add_once(layer: Layer, more: Layer) -> None:
    for key, setting in more.items():
        if key in layer:
            raise InputError(
                f"{setting.place}: {key} is repeated; it is also at {layer[key].place}."
            )
        layer[key] = setting


def anchor_value(key: str, value: Any, folder: Path) -> Any:
    """Makes a corpus's or a plug-in's path absolute."""

    def absolute(path: str) -> str:
        return os.path.normpath(folder / os.path.expanduser(path))  # noqa: PTH111

    if _PATH.fullmatch(key) and isinstance(value, str) and (value or key == "data.path"):
        return absolute(value)
    if _PATH.fullmatch(key) and isinstance(value, dict) and "path" in value:
        return value | {"path": anchor_value(key, value["path"], folder)}
    if key in ("callbacks", "trainer.callbacks") and isinstance(value, list):
        return [anchor_value(key, x, folder) for x in value]
    if key in ("callbacks", "trainer.callbacks") and isinstance(value, dict):
        return {name: anchor_value(key, x, folder) for name, x in value.items()}
    if is_reference(value) and value.rpartition(":")[0].endswith(".py"):
        path, _, name = value.rpartition(":")
        return f"{absolute(path)}:{name}"
    return value


def anchored(layer: Layer, folder: Path) -> Layer:
    return {key: replace(s, value=anchor_value(key, s.value, folder)) for key, s in layer.items()}


def _multiply(key: str, setting: Setting, base: Any) -> int | float:
    factor = setting.value["times"]
    try:
        if isinstance(factor, bool) or (isinstance(factor, str) and "e" in factor.lower()):
            raise ValueError
        ratio = Fraction(str(factor).replace(" ", ""))
    except (ValueError, ZeroDivisionError):
        message = f"times is {factor!r}, but it must be a number or a fraction such as 1/3"
        raise InputError(f"{setting.place}: {message}.") from None
    base = base.number if isinstance(base, Numeral) else base
    if isinstance(base, bool) or not isinstance(base, int | float) or ratio < 0:
        cause = "times is negative" if ratio < 0 else f"the baseline's {key} is not a number"
        raise InputError(f"{setting.place}: cannot multiply: {cause}.")
    product = Fraction(str(base)) * ratio
    if product > 1e300:
        raise InputError(f"{setting.place}: times makes {key} too large.")
    return max(1, math.floor(product + Fraction(1, 2))) if isinstance(base, int) else float(product)


def multiplied(layer: Layer, resolve_base: Callable[[], Mapping[str, Any]]) -> Layer:
    """Replaces each `{times: x}` by its product with the baseline's resolved value."""
    if not any(is_factor(setting.value) for setting in layer.values()):
        return layer
    base = resolve_base()
    return {
        # An unknown key is left for validation, which has a better message.
        key: replace(s, value=_multiply(key, s, base[key]))
        if is_factor(s.value) and key in base
        else s
        for key, s in layer.items()
    }


def layered(under: Layer, over: Layer) -> Layer:
    """A corpus replaces the one underneath, as a mapping and its own keys replace each other."""
    owners = {found[1] for key in over if over[key].value and (found := _ORIGIN.fullmatch(key))}
    if any(key.startswith(_SOURCES) for key in over):
        owners.add("data")
    dropped = {*over, *(owner + key for owner in owners for key in _ORIGIN_KEYS)}
    outer = {key[:n] for key in over for n, x in enumerate(key) if x == "." and "." in key[:n]}
    # One weight changes the mix underneath, and one key the source.
    dropped |= {key for key in outer if key != _MIX and not key.startswith(_SOURCES)}
    inner = tuple(f"{key}." for key in over if "." in key)
    return {k: x for k, x in under.items() if k not in dropped and not k.startswith(inner)} | over


@contextmanager
def locating_errors(layer: Layer, fallback: str, row: str = "base") -> Iterator[None]:
    """Puts the place where a faulty setting was made before its message."""
    try:
        yield
    except SettingError as error:
        chosen = ({key: s.place, **s.inner_places} for key, s in layer.items() if not s.preset)
        places = [place for own in chosen for key, place in own.items() if key in error.keys]
        where = {"base": "", "parent": "in the parent: "}.get(row, f"in the variant '{row}': ")
        raise InputError(f"{places[-1] if places else fallback}: {where}{error}") from None
