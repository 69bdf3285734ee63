"""What counts of an object whose pickle also holds addresses, caches or its last call's options."""

import inspect
import json
import os
import sys
from typing import Any

from ablations.tasks.function.generators import name_of_global_generator

ADDRESSES = ("_stop_words_id",)
"""Attributes that hold one, here of scikit-learn's vectorizers."""


def _is_a(value: Any, module: str, name: str) -> bool:
    """Without importing the library."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def essence_of(value: Any) -> list[Any] | None:
    """None for any other object."""
    if name := name_of_global_generator(value):
        return [name]
    if value is os.environ:
        return []
    if isinstance(value, os.PathLike):
        return [os.fspath(value)]
    if _is_a(value, "pandas", "DataFrame"):
        return [value.columns, value.index, *(x.array for _, x in value.items())]
    if _is_a(value, "pandas", "Series"):
        return [value.name, value.index, value.array]
    if _is_a(value, "pandas.api.extensions", "ExtensionArray"):
        return [value.dtype, value.to_numpy()]
    if _is_a(value, "scipy.sparse", "sparray") or _is_a(value, "scipy.sparse", "spmatrix"):
        (rows := value.tocsr(copy=True)).sum_duplicates()
        return [rows.shape, rows.indptr, rows.indices, rows.data]
    if _is_a(value, "torch", "Tensor"):
        flat = value.detach().cpu().to_dense().reshape(-1).contiguous()
        as_bytes = flat.view(sys.modules["torch"].uint8).numpy()
        return [str(value.dtype), tuple(value.shape), value.requires_grad, as_bytes]
    if _is_a(value, "torch", "device"):
        return []
    if _is_a(value, "torch.nn", "Module"):  # hooks are kept under numbers that count up
        state = vars(value).items()
        return [type(value), {x: list(y.values()) if _holds_hooks(x, y) else y for x, y in state}]
    if inspect.getattr_static(value, "backend_tokenizer", None) and not isinstance(value, type):
        rules = json.loads(value.backend_tokenizer.to_str()) | {"truncation": 0, "padding": 0}
        sides = value.padding_side, value.truncation_side
        return [json.dumps(rules), value.special_tokens_map, value.model_max_length, *sides]
    return None


def _holds_hooks(name: str, value: Any) -> bool:
    return "_hooks" in name and isinstance(value, dict)
