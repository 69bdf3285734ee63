"""Checkpoints and weights on disk. Loading checks every byte and runs no code."""

import io
import pickle
import sys
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ablations.store.files import write_bytes

_NUMPY: list[Any] = [
    np.ndarray,
    np.dtype,
    np.float64().__reduce__()[0],
    np.empty(0).__reduce__()[0],
    *(type(np.dtype(code)) for code in "?bBhHiIlLqQefdFDU"),
]
"""What NumPy's numbers and arrays are made with. A schedule's state often has one."""
_DATA_TYPES = {
    "argparse": ("Namespace",),
    "builtins": ("frozenset", "range", "set", "slice"),
    "datetime": ("date", "datetime", "timedelta"),
    "pathlib": ("PosixPath",),
    "pathlib._local": ("PosixPath",),
    "types": ("SimpleNamespace",),
}


class Unreadable(Exception):
    pass


class UnsafeToLoad(Unreadable):
    """It is whole, but loading it could run code."""


def save_tensors(path: Path, state: Any) -> None:
    # Through memory, because torch.save turns a full disk into an obscure RuntimeError.
    buffer = io.BytesIO()
    torch.save(state, buffer)
    write_bytes(path, buffer.getbuffer())


def _classes_in(path: Path, trusted: Collection[str]) -> list[Any]:
    """Those of the user's own modules, and the standard library's plain data."""
    names = (x.rpartition(".") for x in torch.serialization.get_unsafe_globals_in_checkpoint(path))
    found = (
        getattr(sys.modules.get(module), name, None)
        for module, _, name in names
        if module in trusted or name in _DATA_TYPES.get(module, ())
    )
    return [x for x in found if isinstance(x, type)]


def load_tensors(path: Path, trusted: Collection[str] = ()) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch.load ignores the checksums
                raise zipfile.BadZipFile
        allowed = [*_NUMPY, *(_classes_in(path, trusted) if trusted else ())]
        with torch.serialization.safe_globals(allowed):
            state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise Unreadable(f"{path} is missing") from None
    except pickle.UnpicklingError:
        raise UnsafeToLoad(f"{path} holds more than tensors and plain values") from None
    except Exception:  # damage can surface as nearly any error
        raise Unreadable(f"{path} is damaged") from None
    return state
