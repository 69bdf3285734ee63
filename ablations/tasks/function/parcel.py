"""A function on its way to a worker, through a file in the store's cache."""

import contextlib
import importlib
import io
import pickle
import pkgutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

import cloudpickle

from ablations.records.plan import Setup
from ablations.tasks.function.dependencies import Dependencies
from ablations.tasks.function.generators import name_of_global_generator
from ablations.tasks.given_functions import FUNCTIONS
from ablations.tasks.project.isolation import study_folder
from lightning_modules.errors import InputError, describe_exception
from lightning_modules.plugins import fingerprint, load_class, load_plugins


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """What imported code uses too goes by its name, since a change to a copy would not reach it."""

    places: Mapping[int, str]

    def persistent_id(self, value: Any) -> str | None:
        is_constant = isinstance(value, int | float | str | bytes | tuple | None)
        return (
            None if is_constant else self.places.get(id(value)) or name_of_global_generator(value)
        )


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, pid: str) -> Any:
        return pkgutil.resolve_name(pid)


def _pickled(value: Any, places: Mapping[int, str]) -> bytes:
    pickler = _Pickler(buffer := io.BytesIO())
    pickler.places = places
    pickler.dump(value)
    return buffer.getvalue()


def _can_be_sent(value: Any) -> bool:
    with contextlib.suppress(Exception):
        return bool(_pickled(value, {}))
    return False


def _unpickled(sent: bytes) -> Callable[..., Any]:
    function, definitions = _Unpickler(io.BytesIO(sent)).load()
    # There, pickle looks for them when the run saves its model.
    vars(sys.modules["__main__"]).update(definitions)
    return cast(Callable[..., Any], function)


def place_of(setup: Setup, cache: Path) -> Path:
    return cache / "functions" / str(setup.training_identity["code"])


class Parcel:
    """Made while planning. It runs the user's file, from the study's folder."""

    def __init__(self, reference: str, here: Path) -> None:
        self._file_reference = None if reference in FUNCTIONS else reference
        with contextlib.chdir(here):
            own = {reference: fingerprint(reference)} if self._file_reference else {}
            self.function = FUNCTIONS.get(reference) or load_class(reference, own[reference])
            self.dependencies = Dependencies(self.function, here)
        self.plugins = self.dependencies.sources | own
        self._sent = None if own else self._pickled_function()

    def _pickled_function(self) -> bytes:
        try:
            return _pickled(
                (self.function, self.dependencies.definitions), self.dependencies.places
            )
        except Exception as error:
            used = self.dependencies.sent_globals.items()
            culprit = next((f"'{name}'" for name, x in used if not _can_be_sent(x)), "something")
            raise InputError(
                f"it cannot be sent to a worker, since it uses {culprit}, which cannot be pickled "
                f"({describe_exception(error)}). Create that inside the function"
            ) from None

    def content(self) -> bytes:
        folders = [str(Path(x).absolute()) for x in sys.path]
        used = self.dependencies
        return pickle.dumps(
            (folders, self._file_reference, self._sent, used.imported_globals, used.late_imports)
        )


def unpack(setup: Setup, cache: Path) -> Callable[..., Any]:
    """In the process of one run."""
    content = pickle.loads(place_of(setup, cache).read_bytes())
    folders, reference, sent, imported_globals, late_imports = content
    sys.path += [x for x in folders if x not in sys.path]
    with contextlib.chdir(here := study_folder(setup)):
        load_plugins(setup.plugins)
        function: Callable[..., Any] = load_class(reference) if reference else _unpickled(sent)
        ours = Dependencies(function, here).imported_globals if imported_globals else {}
        for name in sorted(late_imports):  # before the seed is set, which needs torch
            with contextlib.suppress(ImportError, ValueError):
                importlib.import_module(name)
    for name in (name for name, hashed in imported_globals.items() if ours.get(name) != hashed):
        raise InputError(
            f"{name} is not what it was when the study was planned. If it is random or holds the "
            "time, make it inside the function. If you changed it in this Python session, pass it "
            "as an argument, or restart Python"
        )
    return function
