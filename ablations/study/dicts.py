"""A study that is given as a dict, as the document that a file would hold."""

import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ablations.study.document import Address, Document, parse_document
from ablations.tasks import given_functions
from lightning_modules.errors import InputError


class DictDocument(Document):
    def place(self, *address: str | int) -> str:
        while address and address not in self.lines:
            address = address[:-1]
        return _place(address)


def _place(address: Address) -> str:
    return "study" + "".join(f"[{part!r}]" for part in address)


def _class_reference(kind: type, address: Address) -> str:
    if kind.__module__ == "__main__" or not kind.__qualname__.isidentifier():
        raise InputError(
            f"{_place(address)}: workers must import {kind.__name__}, so define it at the top of "
            "a file. Only a 'function' may live in a notebook."
        )
    return f"{kind.__module__}:{kind.__name__}"


def _plain(value: Any, address: Address) -> Any:
    keys = ".".join(part for part in address if isinstance(part, str)).split(".")
    is_argument = "args" in keys
    if callable(value) and keys[-1] == "function" and not is_argument:
        return given_functions.reference_to(value)
    if isinstance(value, type) and not is_argument:
        return _class_reference(value, address)
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        is_a_value = is_argument and keys[-1] != "args"
        if is_a_value and not all(isinstance(key, str) and "." not in key for key in value):
            raise InputError(
                f"{_place(address)}: the keys of an argument's dict must be text with no dot. "
                "Pass a list of pairs."
            )
        return {str(key): _plain(x, (*address, str(key))) for key, x in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(x, (*address, n)) for n, x in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    is_finite = isinstance(value, float) and math.isfinite(value)
    if value is None or is_finite or isinstance(value, int | str):
        return value
    raise InputError(
        f"{_place(address)} is {value!r:.60}, but a study holds only finite numbers, text, lists "
        "and dicts. Pass a name, and look the object up in your code."
    )


def read_dict(study: Mapping[str, Any]) -> tuple[Path, Document]:
    """And a path for it in the working directory, from where its relative paths start."""
    given_functions.FUNCTIONS.clear()
    value = _plain(study, ())
    parsed = parse_document(json.dumps(value, indent=2, ensure_ascii=False), "study")
    return Path.cwd() / "study.dict", DictDocument(**vars(parsed))
