"""The local files that a script draws on, found by reading it.

Patterns, not a parser: the script may be for a newer Python than ours, and a file too many costs
only a retraining.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

SCRIPTS = (".sh", ".bash", ".r", ".jl", ".js", ".mjs", ".ts", ".lua", ".pl", ".rb", ".m")
CONFIGS = (".yaml", ".yml")
_REST = r"(\([^)]*\)|(?:\\\r?\n|[^\n;])*)"
_IMPORT = re.compile(rf"\b(?:from[ \t]+([.\w]+)[ \t\\\r\n]+)?import\b[ \t]*{_REST}")
_BY_NAME = re.compile(
    r"""(?:import_module\(|__import__\(|_target_["']?:|class_path["']?:|\s-m\s)\s*["']?([\w.]+)"""
)
_FILE_NAME = re.compile(r"[\w./-]+\.\w+")


def module_files(name: str, roots: Iterable[Path]) -> Iterator[Path]:
    """All that importing `a.b.c` may run. Its last parts may be no modules."""
    for folder in roots:
        for part in filter(None, name.split(".")):
            for path in (folder / f"{part}.py", folder / part / "__init__.py"):
                if os.path.isfile(path):  # noqa: PTH113  (a name may be too long for Path's)
                    yield path
            folder = folder / part


def with_imports(files: Iterable[Path], folder: Path, roots: Sequence[Path]) -> set[Path]:
    found: set[Path] = set()
    waiting = list(files)
    # Python looks beside the script that it was given.
    search = [*roots, *(x.resolve().parent for x in waiting if _language(x) == ".py")]
    while waiting:
        path = Path(os.path.normpath(waiting.pop()))
        if path in found:
            continue
        found.add(path)
        if not (language := _language(path)):
            continue
        text = path.read_text(encoding="utf-8", errors="replace")
        if language == ".py":
            search += _added_to_path(path, text, folder)
            waiting += _imported(path, text, list(dict.fromkeys(search)))
        elif language in SCRIPTS:
            started = list(scripts_in(text, [folder, path.parent]))
            search += [x.parent for x in started]
            waiting += started
        for name in _BY_NAME.findall(text):
            waiting += module_files(f"{name}.__main__", search)
    return found


def scripts_in(text: str, folders: Sequence[Path]) -> Iterator[Path]:
    """The scripts and configs that a shell script, say, mentions."""
    for name in set(_FILE_NAME.findall(text)):
        if name.lower().endswith((".py", *SCRIPTS, *CONFIGS)):
            paths = (folder / name.lstrip("/") for folder in folders)  # "$HERE/train.py"
            yield from filter(os.path.isfile, paths)


def is_python(path: Path) -> bool:
    return _language(path) == ".py"


def _language(path: Path) -> str | None:
    if path.suffix:
        return suffix if (suffix := path.suffix.lower()) in (".py", *SCRIPTS, *CONFIGS) else None
    with path.open("rb") as file:
        first_line = file.readline(200)
    return (".py" if b"python" in first_line else ".sh") if first_line.startswith(b"#!") else None


def _imported(path: Path, text: str, roots: Sequence[Path]) -> Iterator[Path]:
    for origin, listed in _IMPORT.findall(re.sub(r"#.*", "", text)):
        dots = len(origin) - len(origin.lstrip("."))
        for name in re.findall(r"[\w.*]+", listed):
            yield from module_files(
                f"{origin}.{name}", path.parents[dots - 1 : dots] if dots else roots
            )


def _added_to_path(path: Path, text: str, folder: Path) -> Iterator[Path]:
    for line in re.findall(r"sys\.path\b.*", text):
        for start in (folder, *path.parents[:3]):
            yield start
            yield start.joinpath(*re.findall(r"""["']/?([^"']+)["']""", line))
