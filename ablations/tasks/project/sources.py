"""The files that a command's results depend on, and whether they are still as they were."""

import glob
import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from ablations.tasks.project.imports import CONFIGS, SCRIPTS, module_files, scripts_in, with_imports
from lightning_modules.errors import SettingError

SMALL_FILE_BYTES = 2**20
_WRITTEN = re.compile(r"[-+]*(o|out|output|save|log)([-_.]?(file|path|to|as|model|json|csv))?")
"""An option that names what the program writes."""
_INTERPRETER = re.compile(r"(.*/)?python[\d.]*|(/usr(/local)?)?/s?bin/.*")

_SOURCE = re.compile(r"\.(json|toml|ini|cfg|gin|c|cc|cpp|cu|h|hpp|rs|go|java)")
_PRIVATE = re.compile(r"(?i)secret|credential|password|(?<![a-z])(key|token)s?(?![a-z])")

Stamp = tuple[int, int, int] | None


def mark(name: str) -> str:
    """A placeholder in a command. No argument can hold a zero byte, so none can pass for it."""
    return f"\0{name}\0"


def is_source(path: Path) -> bool:
    """What is worth keeping with a run, and fit to hand over: no data and no keys."""
    suffix = path.suffix.lower()
    is_code = suffix in (".py", *SCRIPTS)
    is_setting = (suffix in CONFIGS or _SOURCE.fullmatch(suffix)) and not _PRIVATE.search(path.name)
    is_small = path.is_file() and path.stat().st_size <= SMALL_FILE_BYTES
    return bool(is_code or is_setting) and is_small


def stamp(path: Path) -> Stamp:
    """Differs after any edit, even one that was undone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ino


def content_hash(path: Path) -> str | None:
    if (stamped := stamp(path)) is None:
        return None
    if stamped[0] <= SMALL_FILE_BYTES:
        return hashlib.sha256(path.read_bytes()).hexdigest()[:16]
    return _large_file_hash(path, stamped, path.stat().st_ctime_ns)


@lru_cache(maxsize=100_000)
def _large_file_hash(path: Path, *_: object) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def differing(hashes: Mapping[str, str], folder: Path) -> list[str]:
    return [name for name, hashed in hashes.items() if content_hash(folder / name) != hashed]


def text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def values_in(words: Sequence[str], here: Path) -> Iterator[tuple[str, str]]:
    """Whatever in a command may be a path, with the option that it is given to."""
    for before, word in zip(["", *words], words, strict=False):
        word = word.replace(mark("here"), str(here))
        if "\0" in word or _INTERPRETER.fullmatch(word) and not word.endswith(".py"):  # noqa: RUF021
            continue
        option, equals, value = word.partition("=")
        if not equals:
            option, value = before if before.startswith("-") else "", word
        parts = [word, value, value.strip("'"), *re.split(r"""[\[\]'",:@]""", value)]
        yield from ((option, part) for part in dict.fromkeys(parts) if part)


def names_in(words: Sequence[str], here: Path) -> Iterator[str]:
    """Whatever in a command may be the name of something that it reads."""
    for option, value in values_in(words, here):
        if not _WRITTEN.fullmatch(option) or value.endswith((".py", *CONFIGS)):
            yield value


def named_files(words: Sequence[str], folder: Path, here: Path) -> list[Path]:
    paths = (folder / name for name in names_in(words, here))
    lines = (word for word in words if " " in word and "\0" not in word)  # as after `sh -c`
    return [*filter(os.path.isfile, paths), *(x for y in lines for x in scripts_in(y, [folder]))]


def project_folder(folder: Path) -> Path | None:
    marks = (".git", "pyproject.toml", "setup.py")
    above = (folder, *folder.parents)
    return next((x for x in above if any((x / name).exists() for name in marks)), None)


def python_roots(folder: Path) -> list[Path]:
    """Where local modules may be. `sys.path` has PYTHONPATH and editable installs."""
    ours = Path(__file__).parents[3]
    listed = [*os.environ.get("PYTHONPATH", "").split(os.pathsep), *sys.path[1:]]
    outside = (folder / x for x in listed if x and not x.startswith((sys.prefix, sys.base_prefix)))
    local = (x for x in outside if x != ours and not x.name.endswith("-packages"))
    project = project_folder(folder)  # it may be installed elsewhere
    tops = dict.fromkeys([folder, *([project] if project and project != ours else [])])
    return [*(x for top in tops for x in (top, top / "src")), *local]


def source_files(
    words: Sequence[str], globs: Sequence[str], study_file: Path, is_hydra: bool
) -> set[Path]:
    folder = study_file.parent
    roots, files = python_roots(folder), named_files(words, folder, folder)
    for before, name in zip(words, words[1:], strict=False):  # noqa: RUF007
        if "\0" not in name and before == "-m":
            files += module_files(f"{name}.__main__", roots)
    for name in names_in(words, folder):
        if re.fullmatch(r"\w+(\.\w+)+", name):  # such as models.Wide
            files += module_files(name, roots)
    if is_hydra:
        configs = _hydra_configs(files, words, folder)
        files += [path for path in configs if path != study_file]
    return with_imports([*files, *matching(globs, folder)], folder, roots) - {study_file}


def matching(globs: Sequence[str], folder: Path) -> Iterator[Path]:
    for pattern in globs:
        # Unlike Path's, this glob takes absolute patterns and skips hidden files.
        found = [folder / x for x in glob.glob(pattern, root_dir=folder, recursive=True)]  # noqa: PTH207
        if not found:
            raise SettingError(f"sources: nothing matches '{pattern}' in {folder}.", "sources")
        for path in found:
            if not any(
                map(_is_generated, (path, *path.parents[: len(path.parts) - len(folder.parts) - 1]))
            ):
                yield from _files_under(path) if path.is_dir() else [path]


def _is_generated(folder: Path) -> bool:
    """A store or a virtual environment."""
    marks = (folder / "store.json", folder / "pyvenv.cfg")
    return folder.name == "__pycache__" or any(map(os.path.isfile, marks))


def _files_under(top: Path, skipped: Sequence[str] = ()) -> Iterator[Path]:
    for place, folders, names in os.walk(top):
        kept = (x for x in folders if not x.startswith(".") and x not in skipped)
        folders[:] = [x for x in kept if not _is_generated(Path(place, x))]
        yield from (Path(place, name) for name in names if not name.startswith("."))


def _hydra_configs(files: Sequence[Path], words: Sequence[str], folder: Path) -> Iterator[Path]:
    """A Hydra program names its configs in its source."""
    for script in (path for path in files if path.suffix == ".py"):
        text = text_of(script)
        places = re.findall(r"""(?:config_path["']?\s*[=:]|hydra\.main\()\s*["'](.*?)["']""", text)
        places += re.findall(r"(?:--config-(?:path|dir)|-c[pd])[=\n](.*)", "\n".join(words))
        if "hydra.main" in text and not places:
            places = ["."]
        for top in {
            start / x for x in places for start in (script.parent, folder) if "\0" not in x
        }:
            found = _files_under(top, skipped=("outputs", "multirun"))
            yield from (path for path in found if path.suffix in CONFIGS)
