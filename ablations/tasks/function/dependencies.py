"""All that a function's results depend on, as one hash that is the same in every process.

A pickle would not do: its bytes depend on line numbers, addresses and the order of sets.
"""

import contextlib
import dis
import hashlib
import importlib.util
import inspect
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from ablations.records.digest import digest
from ablations.tasks.function.library_objects import ADDRESSES, essence_of
from lightning_modules.errors import InputError
from lightning_modules.plugins import fingerprint, sources

_PLAIN = (type(None), bool, int, float, complex, str, bytes)
_LONG = 100
_DEVICE = re.compile(r"cpu|mps|cuda(:\d+)?")
_OF_THE_MACHINE = re.compile(r"(?i)cuda|gpu|cpu|device|workers|jobs")
_OF_THE_SESSION = re.compile(r"SLURM|RANK|PORT|THREADS|HOME|USER|TMP|CACHE|PATH|TOKEN|KEY|ABLATE")
_NOT_OF_A_CLASS = re.compile(
    r"__(dict|weakref|module|doc|firstlineno|slotnames|signature)__|_abc_impl"
    r"|__pydantic_(core_schema|validator|serializer|parent_namespace|setattr_handlers)__"
)
_LIBRARIES = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))


def _is_the_users(name: str, file: str | None) -> bool:
    is_ours = name.partition(".")[0] in ("ablations", "lightning_modules")
    if is_ours or not (file and file.endswith(".py")):
        return False
    return not file.startswith(_LIBRARIES) and "-packages/" not in file


def _file_of(module: str) -> str | None:
    """Of a module of the user's that a worker can import."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return file if module != "__main__" and _is_the_users(module, file) else None


def _has_no_file(module: str) -> bool:
    return module == "__main__" or module not in sys.modules


def _is_of_the_machine(name: str, value: Any) -> bool:
    return type(value) in _PLAIN and bool(_OF_THE_MACHINE.search(name.rpartition(".")[2]))


def _is_own(module: str) -> bool:
    return _has_no_file(module) or _file_of(module) is not None


def _is_a_librarys_wrapper(value: Any) -> bool:
    """A cache or a compiler, whose state changes no result."""
    is_a_wrapper = callable(value) and inspect.getattr_static(value, "__wrapped__", None)
    return bool(is_a_wrapper) and not _is_own(type(value).__module__)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for inner in (x for x in code.co_consts if isinstance(x, CodeType)):
        yield from _instructions(inner)


class Dependencies:
    def __init__(self, function: Any, here: Path) -> None:
        self.sources: dict[str, str] = {}
        """The fingerprint of each of the user's files that it uses."""
        self.imported_globals: dict[str, str] = {}
        """What it uses of those files' globals. A worker imports them anew, and must agree."""
        self.places: dict[int, str] = {}
        """Where each of those is, by its address."""
        self.definitions: dict[str, Any] = {}
        """The classes and functions of a notebook."""
        self.sent_globals: dict[str, Any] = {}
        """Those that have no file, as in a notebook."""
        self.late_imports: set[str] = set()
        self.paths: set[str] = set()
        """The absolute ones that it spells out."""
        self._here = str(here)
        self._hashes: dict[int, tuple[str, Any]] = {}
        self.hash = self._hash([self._hash(function), sorted(set(self.sources.values()))])

    def _hash(self, value: Any) -> str:
        if type(value) is str:
            self.paths.update([value] if value.startswith(("/", "~/")) else [])
            # Neither the machine nor the project's place is a part of a run.
            return "device" if _DEVICE.fullmatch(value) else repr(value.replace(self._here, "\0"))
        if type(value) in _PLAIN:
            return repr(value)
        if id(value) not in self._hashes:
            self._hashes[id(value)] = "a cycle", value  # and keeps its address taken
            hashed = hashlib.sha256(type(value).__qualname__.encode())
            for part in self._parts(value):
                hashed.update(
                    part if isinstance(part, memoryview) else f"{part},".encode(errors="replace")
                )
            self._hashes[id(value)] = hashed.hexdigest()[:16], value
        return self._hashes[id(value)][0]

    def _parts(self, value: Any) -> Iterator[str | memoryview]:
        if type(value) in (list, tuple):
            is_bulk = len(value) > _LONG and all(type(x) in _PLAIN for x in value)
            yield from (
                [repr(value).replace(self._here, "\0")] if is_bulk else map(self._hash, value)
            )
        elif type(value) in (set, frozenset):
            yield from sorted(map(self._hash, value))
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            yield f"{value.dtype} {value.shape}"
            yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
        else:
            yield self._hash(list(self._contents(value)))

    def _contents(self, value: Any) -> Iterator[Any]:
        if type(value) is dict:
            kept = {name: x for name, x in value.items() if name not in ADDRESSES}
            yield from (list(kept), list(kept.values()))
        elif isinstance(value, FunctionType):
            yield from self._of_function(value)
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
            yield from (value.co_freevars, value.co_argcount, value.co_exceptiontable)
        elif isinstance(value, type):
            yield from self._of_class(value)
        elif isinstance(value, ModuleType):
            yield self._in(value.__name__)
        elif (essence := essence_of(value)) is not None:
            yield from essence
        elif _is_a_librarys_wrapper(value):
            yield value.__wrapped__
        else:
            yield from _as_pickled(value)

    def _in(self, module: str) -> str:
        """What stands for a module. Of the user's own, the source does."""
        if file := _file_of(module):
            return self._source(file)
        return module

    def _source(self, file: str | Path) -> str:
        # Any name that every module has makes it a plug-in's reference.
        if (reference := f"{file}:__name__") not in self.sources:
            self.sources[reference] = fingerprint(reference)
        return self.sources[reference]

    def _of_class(self, kind: type) -> Iterator[Any]:
        module = kind.__module__
        yield from (self._in(module), kind.__qualname__)
        if not _is_own(module):
            return
        self._note_definition(kind)
        own = {x: y for x, y in sorted(vars(kind).items()) if not _NOT_OF_A_CLASS.fullmatch(x)}
        yield from (kind.__bases__, own)
        for name in (x for x in own if _file_of(module) and not x.startswith("__")):
            self._note_imported(f"{module}.{kind.__qualname__}.{name}", own[name])

    def _note_definition(self, value: type | FunctionType) -> None:
        if value.__module__ == "__main__" and value.__qualname__.isidentifier():
            self.definitions[value.__qualname__] = value

    def _note_imported(self, name: str, value: Any) -> None:
        if isinstance(value, FunctionType):
            sign = f"{value.__globals__.get('__name__')} {value.__qualname__}"
        elif isinstance(value, type | ModuleType):
            sign = f"{getattr(value, '__module__', '')} {value.__name__}"
        else:
            sign = "" if _is_of_the_machine(name, value) else self._hash(value)
        self.imported_globals[name] = digest(sign.encode(errors="replace").hex())

    def _of_function(self, function: FunctionType) -> Iterator[Any]:
        # A decorator's wrapper takes the `__module__` of what it wraps.
        module, code = function.__globals__.get("__name__", "__main__"), function.__code__
        yield from (self._in(module), function.__qualname__)
        self._note_definition(function)
        wrapped = getattr(inspect.unwrap(function), "__module__", None) or module
        if _is_own(module) or _is_own(wrapped) or "<" in function.__qualname__:
            for cell in function.__closure__ or ():
                with contextlib.suppress(ValueError):  # not yet assigned
                    yield cell.cell_contents
        if not _is_own(module):
            return
        yield from (function.__defaults__, function.__kwdefaults__, vars(function))
        is_sent = _has_no_file(module) or "<" in function.__qualname__
        yield from [code] if is_sent else []  # bytecode would tie a file's ids to one Python
        instructions = list(_instructions(code))
        self._note_constants_and_imports(instructions)
        loaded = {x.argval for x in instructions if x.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        attributes = {x.argval for x in instructions if x.opname in ("LOAD_ATTR", "LOAD_METHOD")}
        if not {"environ", "getenv"}.isdisjoint(loaded | attributes):
            texts = (x.argval for x in instructions if type(x.argval) is str)
            names = (x for x in texts if x in os.environ and not _OF_THE_SESSION.search(x))
            yield {name: os.environ[name] for name in names if not _OF_THE_MACHINE.search(name)}
        yield from self._globals(function.__globals__, loaded, attributes, set())

    def _globals(
        self, space: dict[str, Any], names: set[str], attributes: set[str], seen: set[str]
    ) -> Iterator[Any]:
        module = space.get("__name__", "__main__")
        for name in sorted(x for x in names & space.keys() if not x.startswith("__")):
            value = space[name]
            yield name, self._hash(value)
            if _has_no_file(module):
                self.sent_globals[name] = value
            else:
                self._note_imported(f"{module}.{name}", value)
                self.places[id(value)] = f"{module}:{name}"
            is_own_module = isinstance(value, ModuleType) and _file_of(value.__name__)
            if is_own_module and value.__name__ not in seen:
                yield from self._globals(vars(value), attributes, attributes, seen | {module})

    def _note_constants_and_imports(self, instructions: list[dis.Instruction]) -> None:
        module = ""
        for each in instructions:
            if each.opname == "LOAD_CONST" and type(each.argval) is str:
                self._hash(each.argval)
            elif each.opname == "IMPORT_NAME":
                self._note_import(module := each.argval)
            elif each.opname == "IMPORT_FROM":
                self._note_import(f"{module}.{each.argval}")

    def _note_import(self, name: str) -> None:
        self.late_imports.add(name)
        with contextlib.suppress(InputError, ImportError, ValueError):  # it is no module
            spec = importlib.util.find_spec(top := name.partition(".")[0])
            folder = spec and next(iter(spec.submodule_search_locations or []), None)
            if spec and _is_the_users(top, f"{folder}/_.py" if folder else spec.origin):
                self._source(sources(f"{name}:__name__")[name])


def _as_pickled(value: Any) -> Iterator[Any]:
    reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
    try:
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # a lock or a connection; sending it fails with a message of its own
        return
    parts = [reduced] if isinstance(reduced, str) else reduced
    yield from (list(x) if isinstance(x, Iterator) else x for x in parts)
