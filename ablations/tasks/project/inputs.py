"""The data that a program reads beside the files that its id covers."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ablations.store.contents import is_tooling
from ablations.tasks.common_paths import as_input, is_within, names_an_output
from ablations.tasks.project import sources
from ablations.tasks.project.workspace import Usage

_READ_BY_NO_TRAINING = re.compile(r"(?i)readme(\.\w+)?|licen[cs]e(\.\w+)?")
_PATH_LIKE = re.compile(r"""["'=:\s]((?:\.\.?/|/)?[\w-][\w./-]*)""")


def named_paths(words: Sequence[str], here: Path) -> Iterator[tuple[str, bool, bool]]:
    """Each path in the command, whether it is absolute, and whether it is named as an output."""
    for option, value in sources.values_in(words[1:], here):
        if (name := as_input(value, here)) and not value.startswith(("/dev/", "/proc/")):
            yield name, value.startswith(("/", "~/")), names_an_output(option.lstrip("-+"))


def mentioned_paths(files: Collection[str], here: Path) -> set[str]:
    """What exists of the paths that the program's own scripts and configs spell out."""
    texts = (sources.text_of(here / name) for name in files if sources.is_source(here / name))
    words = {word for text in texts for word in _PATH_LIKE.findall(text)}
    names = (as_input(word, here) for word in words if not word.startswith("/"))
    return {x for x in names if x and os.path.exists(here / x) and not names_an_output(x)}  # noqa: PTH110


def shows_what_was_read(usage: Usage, study_file: Path) -> bool:
    """Not if the program went through all files, as `git diff` or a code snapshot does."""
    names = (Path(name).name for name in usage.read)
    is_swept = study_file.name in usage.read or any(map(_READ_BY_NO_TRAINING.fullmatch, names))
    return usage.is_known and not is_swept


def read_paths(usage: Usage, named: Collection[str], covered: Collection[str]) -> set[str]:
    """A folder counts whole if the program listed it and read from it, or the command names it."""
    with_code = {str(x) for name in covered for x in Path(name).parents}
    used = {str(x) for name in usage.read for x in Path(name).parents}
    whole = {x for x in usage.listed - with_code if x in used or x in named}
    return usage.read | whole


def data_among(paths: Collection[str], covered: Collection[str], here: Path) -> list[str]:
    """Without what the id covers, tools' folders, and whatever lies in another of them."""

    def is_data(name: str) -> bool:
        inside = os.listdir(here / name) if (here / name).is_dir() else ()  # noqa: PTH208
        holds_code = any(is_within(file, [name]) for file in covered if file.endswith(".py"))
        return name not in covered and not holds_code and not is_tooling(Path(name).name, inside)

    kept = {name for name in paths if is_data(name)}
    return sorted(x for x in kept if not any(str(above) in kept for above in Path(x).parents))
