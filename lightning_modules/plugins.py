"""Classes named as `package.module:Class` or `./file.py:Class`, and hashes of their source."""

import ast
import contextlib
import difflib
import hashlib
import importlib
import importlib.metadata
import importlib.util
import sys
import sysconfig
from collections.abc import Collection, Iterator, Mapping
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from pydantic import BeforeValidator

from lightning_modules.errors import InputError

_OWN_PACKAGES = ("lightning_modules", "ablations")
_imported_as: dict[str, str] = {}
"""The hash that each reference's source had when this process imported it."""


def is_reference(value: Any) -> bool:
    return isinstance(value, str) and ":" in value and value.rpartition(":")[2].isidentifier()


def redirect_torch_class(reference: str) -> str:
    """For a class of PyTorch's, a reference that is quick to hash. Runs record torch's version."""
    place, _, name = reference.rpartition(":")
    is_torch = place.split(".")[:2] in (["torch", "optim"], ["torch", "nn"])
    return f"lightning_modules.from_torch:{name}" if is_torch else reference


def built_in_or_plugin(names: Collection[str]) -> BeforeValidator:
    def check(value: Any) -> str:
        if is_reference(value):
            return str(value)
        name = str(value).strip().lower()
        if name in names:
            return name
        close = difflib.get_close_matches(name, names, n=1)
        hint = f". Did you mean '{close[0]}'?" if close else ""
        listed = f"{', '.join(names)} or " if names else ""
        raise ValueError(f"must be {listed}a plug-in such as ./file.py:Class{hint}")

    return BeforeValidator(check)


def _locate(reference: str) -> tuple[str, list[str]]:
    """The module's name, and the folders in which to look for it and for what it imports."""
    place = reference.rpartition(":")[0]
    if not place.endswith(".py"):
        return place, [str(Path.cwd()), *sys.path]
    path = Path(place).resolve()
    if not path.is_file():
        raise InputError(f"there is no file {place}")
    name = path.stem
    while (path.parent / "__init__.py").exists():
        path = path.parent
        name = f"{path.name}.{name}"
    return name, [str(path.parent), *sys.path]


def _files_along(name: str, folders: list[str]) -> Iterator[tuple[str, Path]]:
    """The source files that importing `name` runs, found without running any."""
    parts, search = name.split("."), folders
    for depth in range(1, len(parts) + 1):
        spec = PathFinder.find_spec(parts[depth - 1], search)
        if spec is None and depth == 1 and parts[0] not in sys.modules:
            spec = importlib.util.find_spec(parts[0])  # an editable install's own finder
        if spec is None:
            return
        if spec.origin and spec.origin.endswith(".py"):
            yield ".".join(parts[:depth]), Path(spec.origin)
        search = list(getattr(spec.submodule_search_locations, "_path", None) or [])
        search = search or list(spec.submodule_search_locations or [])


def _imports(name: str, path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, "lineno", 1), getattr(error, "msg", error)
        raise InputError(f"{path}:{line}: {cause}") from None
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            with contextlib.suppress(ImportError):
                module = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                yield from (f"{module}.{alias.name}" for alias in node.names)


def sources(reference: str) -> dict[str, Path]:
    """The plug-in's module and all that it imports from its own package or from local files."""
    root, folders = _locate(reference)
    libraries = [Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")]
    importlib.invalidate_caches()
    found: dict[str, Path] = {}
    waiting = [root]
    while waiting:
        wanted = waiting.pop()
        top = wanted.partition(".")[0]
        if top in _OWN_PACKAGES and wanted != root:
            continue
        for name, path in _files_along(wanted, folders):
            installed = "site-packages" in path.parts or any(map(path.is_relative_to, libraries))
            if name not in found and (not installed or top == root.partition(".")[0]):
                found[name] = path
                waiting.extend(_imports(name, path))
    if root not in found:
        raise InputError(f"there is no module '{root}'")
    return {root: found.pop(root), **dict(sorted(found.items()))}


def fingerprint(reference: str) -> str:
    """Names a plug-in by its class and its source, wherever the files are."""
    digest = hashlib.sha256()
    for path in sources(reference).values():
        digest.update(hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest())
    return f"{reference.rpartition(':')[2]}@{digest.hexdigest()[:16]}"


@contextlib.contextmanager
def as_if_started_alone(reference: str) -> Iterator[None]:
    """The user's code sees none of our arguments, and cannot print into a table or end us."""
    place, before = reference.rpartition(":")[0], sys.argv
    sys.argv = [place]
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except SystemExit as error:
        if type(error) is not SystemExit:  # an interruption
            raise
        raise InputError(
            f"{place} exits ({error.code}) when it is loaded. If it parses arguments, do that "
            "under `if __name__ == '__main__':`"
        ) from None
    finally:
        sys.argv = before


_read_from: dict[str, tuple[Path, bytes]] = {}
"""Of each local module. Two classes of one file must come from one import of it."""


def _import_afresh(reference: str) -> None:
    name, folders = _locate(reference)
    files = {module: (path, path.read_bytes()) for module, path in sources(reference).items()}
    if any(_read_from.get(module, now) != now for module, now in files.items()):
        while _read_from:  # any of them may hold on to the one that has changed
            sys.modules.pop(_read_from.popitem()[0], None)
    for module, (path, _) in files.items():
        loaded = getattr(sys.modules.get(module), "__file__", None) or ""
        if "site-packages" in path.parts or module in _read_from:
            continue
        if module in sys.stdlib_module_names or "site-packages" in Path(loaded).parts:
            raise InputError(f"{path} has the name of another module, '{module}'. Rename it.")
        sys.modules.pop(module, None)
        _read_from[module] = files[module]
        # Python trusts bytecode whose source has the same size and mtime.
        with contextlib.suppress(OSError):
            Path(importlib.util.cache_from_source(str(path))).unlink()
    # Left in place for imports that the plug-in makes later.
    sys.path[:] = [folders[0], *(folder for folder in sys.path if folder != folders[0])]
    with as_if_started_alone(reference):
        importlib.import_module(name)


_classes: dict[str, Any] = {}


def load_class(reference: str, expected: str | None = None) -> Any:
    """With `expected`, this process keeps to the source of that fingerprint, or raises."""
    place, _, name = reference.rpartition(":")
    if place.partition(".")[0] in _OWN_PACKAGES and not place.endswith(".py"):
        return getattr(importlib.import_module(place), name)
    if reference in _classes and expected in (None, _imported_as[reference]):
        return _classes[reference]
    current = fingerprint(reference)
    if expected not in (None, current):
        raise InputError(
            f"{place} is not the code that this run was planned with: it has been edited."
        )
    _import_afresh(reference)
    found = getattr(sys.modules[_locate(reference)[0]], name, None)
    if found is None:
        raise InputError(f"{place} has no class or function '{name}'")
    _classes[reference], _imported_as[reference] = found, current
    return found


def load_plugins(fingerprints: Mapping[str, str]) -> None:
    for reference, expected in fingerprints.items():
        load_class(reference, expected)
