"""A study's values, fitted to the annotations of the constructor that gets them."""

import contextlib
import inspect
import json
import re
import sys
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from ablations.records.validation import describe_error, suggestion
from lightning_modules.errors import SettingError
from lightning_modules.plugins import is_reference, sources

EMPTY = inspect.Parameter.empty
_CONFIG = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True)
_NOT_IN_YAML = ("is_instance_of", "is_subclass_of", "is_type", "callable_type")
"""Errors that ask for an object. The constructor may take a plain value in its place."""
_LOOKS_FALSE = re.compile(r"(?i:off|no|false)|None")
_TAKES_ANYTHING = re.compile(r"\bAny\b|\b([Dd]ict|[Ll]ist|Mapping|Sequence)\b(?!\[)")


def names_a_file(value: Any) -> bool:
    """An argument such as `./blocks.py:Wide` is passed as that class."""
    return is_reference(value) and value.rpartition(":")[0].endswith(".py")


@dataclass(frozen=True)
class Argument:
    default: Any
    annotation: Any
    adapter: TypeAdapter[Any] | None
    """None if nothing says what it takes."""

    def fit(self, key: str, value: Any) -> Any:
        if (
            self.adapter is None
            or value is None
            or (self.annotation is EMPTY and not isinstance(value, str))
        ):
            return value
        try:
            [fitted] = self.adapter.validate_python([value])
        except ValidationError as errors:
            error = errors.errors()[0]
            if not self._is_binding(value) or any(
                x["type"] in _NOT_IN_YAML for x in errors.errors()
            ):
                return value
            inner = [str(x) for x in error["loc"][1:] if isinstance(value, dict) and x in value]
            keys = [".".join([key, *inner]), key]
            raise SettingError(describe_error(keys[0], error), *keys) from None
        return value if isinstance(fitted, Iterator) else fitted  # an Iterable would run only once

    def _is_binding(self, value: Any) -> bool:
        """Not a type that is only guessed, or one that its own default belies."""
        assert self.adapter is not None
        if self.annotation is EMPTY:
            return False
        if self.default is EMPTY or self.default is None:
            return True
        try:
            self.adapter.validate_python([self.default])
        except ValidationError:
            return False
        return True


def _argument(parameter: inspect.Parameter, namespace: Mapping[str, Any]) -> Argument:
    annotation: Any = EMPTY
    default, adapter = parameter.default, None
    # An annotation may name what only a type checker imports, or what pydantic cannot describe.
    with contextlib.suppress(Exception):
        if parameter.annotation is not EMPTY:
            holder = SimpleNamespace(__annotations__={"x": parameter.annotation})
            hint = typing.get_type_hints(holder, dict(namespace), include_extras=True)["x"]
            adapter, annotation = _adapter(hint), hint
    if adapter is None and type(default) in (bool, int, float):
        adapter = _adapter(type(default))
    return Argument(default, annotation, None if annotation is Any else adapter)


def _adapter(hint: Any) -> TypeAdapter[Any]:
    adapter = TypeAdapter(list[hint], config=_CONFIG)  # a dataclass alone would refuse the config
    adapter.validate_python([])
    return adapter


@dataclass(frozen=True)
class Signature:
    name: str
    own: Mapping[str, Argument]
    inherited: Mapping[str, Argument]
    """What `**kwargs` may hand to a base class."""
    is_open: bool

    def argument(self, name: str) -> Argument:
        return self.own.get(name) or self.inherited.get(name) or Argument(EMPTY, EMPTY, None)

    def require(self, name: str, key: str) -> None:
        if name not in self.own and not self.is_open:
            known = [f"{key.partition('.')[0]}.{x}" for x in self.own]
            hint = suggestion(key, known) or f" It takes: {', '.join(self.own) or 'none'}."
            raise SettingError(f"{self.name} takes no argument '{name}'.{hint}", key)

    def fit(self, prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.argument(name).fit(f"{prefix}.{name}", x) for name, x in values.items()}


@cache
def signature_of(kind: type) -> Signature:
    def arguments(owner: type) -> dict[str, Argument]:
        writer = next(x for x in owner.__mro__ if "__init__" in vars(x))
        namespace = getattr(sys.modules.get(writer.__module__), "__dict__", {})
        namespace = namespace | getattr(inspect.unwrap(vars(writer)["__init__"]), "__globals__", {})
        return {
            name: _argument(x, namespace)
            for name, x in inspect.signature(owner).parameters.items()
            if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)
        }

    is_open = any(x.kind is x.VAR_KEYWORD for x in inspect.signature(kind).parameters.values())
    inherited: dict[str, Argument] = {}
    for base in reversed(kind.__mro__[1:]) if is_open else ():
        with contextlib.suppress(ValueError, TypeError):  # a built-in has no signature
            inherited |= arguments(base)
    return Signature(kind.__name__, arguments(kind), inherited, is_open)


def nested(config: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """The dotted keys under `prefix` as arguments."""
    arguments: dict[str, Any] = {}
    for key, value in config.items():
        if key.startswith(f"{prefix}."):
            if (outer := key.rpartition(".")[0]) in config and outer != prefix:
                raise SettingError(f"{outer} is set both whole and by its key {key}.", key, outer)
            *levels, name = key.split(".")[1:]
            inner = arguments
            for level in levels:
                inner = inner.setdefault(level, {})
            inner[name] = value
    return arguments


def require_plain(key: str, value: Any) -> None:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise SettingError(f"{key} must be a number, text, a list or a mapping.", key) from None


def normalize_value(key: str, value: Any, signature: Signature) -> Any:
    """So that `off` and `false` are one run, and 0 and 0.0 where the constructor means a float."""
    argument = signature.argument(name := key.partition(".")[2])
    if isinstance(value, str) and not names_a_file(value):
        fitted = argument.fit(key, value)
        is_plain = type(fitted) in (bool, int, float) and abs(fitted) < float("inf")
        value = fitted if is_plain else value
    wants_float = type(argument.default) is float or argument.annotation is float
    return float(value) if name in signature.own and wants_float and type(value) is int else value


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def require_meant_as_text(key: str, value: Any, argument: Argument, reference: str) -> None:
    """YAML reads `off`, `no` and `None` as text, and Python takes any text as true.

    `value` has been fitted, and `reference` names the class that gets it.
    """
    is_untyped = argument.annotation is EMPTY or _TAKES_ANYTHING.search(str(argument.annotation))
    if not is_untyped or isinstance(argument.default, str):
        return
    for text in filter(_LOOKS_FALSE.fullmatch, _texts_in(value)):
        quoted = re.compile(rf"[\"']{text}[\"']".encode())
        if not any(quoted.search(path.read_bytes()) for path in sources(reference).values()):
            raise SettingError(
                f"{key} is the text '{text}', which Python takes as true. Write "
                f"{'null' if text == 'None' else 'false'}, or annotate the argument as str if it "
                "takes that text.",
                key,
            )
