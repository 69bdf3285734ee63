"""Checkpoints and weights on disk. Loading checks every byte and runs no code."""

import io
import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from ablations.store.files import write_bytes


class Unreadable(Exception):
    pass


def save_tensors(path: Path, state: Any) -> None:
    # Through memory, because torch.save turns a full disk into an obscure RuntimeError.
    buffer = io.BytesIO()
    torch.save(state, buffer)
    write_bytes(path, buffer.getbuffer())


def load_tensors(path: Path) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():  # torch.load ignores the checksums
                raise zipfile.BadZipFile
        state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    except FileNotFoundError:
        raise Unreadable(f"{path} is missing") from None
    except pickle.UnpicklingError:
        raise Unreadable(f"{path} holds more than tensors and plain values") from None
    except Exception:  # damage can surface as nearly any error
        raise Unreadable(f"{path} is damaged") from None
    return state
