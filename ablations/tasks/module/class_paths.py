"""Callbacks and the Trainer's other objects, written as LightningCLI has them."""

import importlib.util
import pkgutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ablations.records.validation import suggestion
from ablations.tasks.lightning.packages import OTHER, OURS, lightning
from ablations.tasks.module.signatures import (
    EMPTY,
    names_a_file,
    require_meant_as_text,
    signature_of,
)
from lightning_modules.errors import InputError, SettingError, describe_exception
from lightning_modules.plugins import load_class, sources

_SHELVES = ("callbacks", "loggers", "profilers", "plugins", "strategies")


def is_object(value: Any) -> bool:
    return isinstance(value, dict) and "class_path" in value


def _class_at(path: str, package: str) -> Any:
    if names_a_file(path):
        return load_class(path)
    if path.isidentifier():
        shelves = (lightning(package, shelf) for shelf in _SHELVES)
        return next((getattr(x, path) for x in shelves if hasattr(x, path)), None)
    return pkgutil.resolve_name(path)


def _local_file(module: str) -> Path | None:
    """None for a library's, whose source is no part of an id."""
    top = importlib.util.find_spec(module.partition(".")[0])
    if top and "-packages" in (top.origin or ""):
        return None
    try:
        return next(iter(sources(f"{module}:_").values()))
    except InputError:
        return None


def normalize_object(
    key: str, value: Any, package: str, load: Callable[[str, Any], Any]
) -> dict[str, Any]:
    """One spelling of an object: Lightning's own by its name, and a local class by its file."""
    spec = {"class_path": value} if isinstance(value, str) else value
    if not is_object(spec) or not isinstance(path := spec["class_path"], str):
        raise SettingError(f"each of {key} needs a class_path, such as EarlyStopping.", key)
    if extra := [name for name in spec if name not in ("class_path", "init_args", "dict_kwargs")]:
        raise SettingError(f"{key}: '{extra[0]}' of {path} belongs under init_args.", key)
    module, _, name = path.replace(":", ".").rpartition(".")
    try:
        if module.startswith((f"{OURS}.", f"{OTHER}.")) and _class_at(name, package):
            path = name
        elif module and not names_a_file(path) and (file := _local_file(module)):
            path = f"{file}:{name}"
        kind = load(key, path) if names_a_file(path) else _class_at(path, package)
    except SettingError:
        raise
    except Exception as error:
        raise SettingError(f"{key}: {path}: {describe_exception(error)}.", key) from None
    if not isinstance(kind, type):
        hint = suggestion(name, lightning(package, "callbacks").__all__)
        raise SettingError(f"{key}: there is no class '{path}'.{hint}", key)
    parts: list[Any] = [spec.get(part) or {} for part in ("init_args", "dict_kwargs")]
    if not all(isinstance(part, dict) for part in parts):
        raise SettingError(f"{key}: the init_args of {path} must be a mapping.", key)
    arguments, signature = parts[0] | parts[1], signature_of(kind)
    try:
        for argument in arguments:
            signature.require(argument, f"init_args.{argument}")
        fitted = signature.fit(name, {x: y for x, y in arguments.items() if not is_object(y)})
        for argument, given in fitted.items() if names_a_file(path) else ():
            require_meant_as_text(f"{name}.{argument}", given, signature.argument(argument), path)
    except SettingError as error:
        raise SettingError(f"{key}: {error}", key) from None
    if absent := [x for x, y in signature.own.items() if y.default is EMPTY and x not in arguments]:
        raise SettingError(f"{key}: {name} needs '{absent[0]}' in its init_args.", key)
    inner = {x: normalize_objects(key, y, package, load) for x, y in arguments.items()}
    return {"class_path": path, "init_args": inner}


def normalize_objects(key: str, value: Any, package: str, load: Callable[[str, Any], Any]) -> Any:
    if isinstance(value, list):
        return [normalize_objects(key, x, package, load) for x in value]
    return normalize_object(key, value, package, load) if is_object(value) else value


def class_of(spec: dict[str, Any], package: str) -> Any:
    return _class_at(spec["class_path"], package)


def instantiate(value: Any, package: str) -> Any:
    if isinstance(value, list):
        return [instantiate(x, package) for x in value]
    if not is_object(value):
        return value
    kind = class_of(value, package)
    arguments = {name: instantiate(x, package) for name, x in value["init_args"].items()}
    return kind(**signature_of(kind).fit(kind.__name__, arguments))


def files_in(value: Any) -> Iterator[str]:
    """The references to local classes."""
    if isinstance(value, list):
        yield from (found for x in value for found in files_in(x))
    elif is_object(value):
        yield from filter(names_a_file, [value["class_path"]])
        yield from files_in(list(value["init_args"].values()))


def with_files_as(names: dict[str, str], value: Any) -> Any:
    if isinstance(value, list):
        return [with_files_as(names, x) for x in value]
    if isinstance(value, dict):
        return {key: with_files_as(names, x) for key, x in value.items()}
    return names.get(value, value) if isinstance(value, str) else value
