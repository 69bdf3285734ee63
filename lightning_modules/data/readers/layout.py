"""Which files under a path make up which split."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from lightning_modules.data.readers import formats, limits
from lightning_modules.data.readers.file_names import NamedFile
from lightning_modules.data.readers.file_sets import FileSet, group_files, table_sets
from lightning_modules.data.readers.files import require_file
from lightning_modules.data.readers.languages import language_of
from lightning_modules.data.readers.records import Part, Reading, listed
from lightning_modules.data.readers.split_names import assign_splits, split_in_name
from lightning_modules.data.readers.treebank import TREE_LANGUAGES
from lightning_modules.errors import InputError

NOT_DATA = re.compile(
    r"\..*|~\$.*|__.*|mlruns|cache-\w+\.arrow|(state|dataset_(infos?|dict)|config|metadata)\.json"
    r"|_?(readme|about|licen[sc]e|copying|changelog|citation|requirements|(md5|sha\d+)sums?)\b.*"
    r"|.*\.(md|py|sh|log|ids|bak|lock|pdf|ya?ml)",
    re.IGNORECASE,
)
_DEEPEST = 3


def find_parts(
    path: Path, chosen: Mapping[str, str | None], reading: Reading
) -> tuple[list[Part], list[Path]]:
    """The parts with training first, and the files that they read."""
    try:
        sets = _sets_in_folder(path, chosen, reading) if path.is_dir() else _sets_in_file(path)
    except OSError as error:
        raise InputError(f"{error.filename or path} cannot be read: {error.strerror}.") from None
    repeats = Counter(found.name for found in sets)
    by_name = {
        found.files[0].name if repeats[found.name] > 1 else found.name: found for found in sets
    }
    if path.is_file() and len(by_name) == 1 and not any(chosen.values()):
        splits = {"train": next(iter(by_name))}
    else:
        splits = assign_splits(list(by_name), chosen, path, reading)

    files = [file for name in splits.values() for file in by_name[name].files]
    if any(file.suffix in formats.TREES for file in files):
        if not all(file.suffix in formats.TREES for file in files):
            raise InputError(
                f"{path} mixes trees with other data. Give the trees their own folder."
            )
        reading.languages = TREE_LANGUAGES
    parts = [part for split, name in splits.items() for part in by_name[name].parts(split)]
    if not parts:
        raise InputError(
            f"{path}: cannot tell the splits among {', '.join(by_name)}. Set data.train."
        )
    return parts, [file.path for file in files]


def _sets_in_file(path: Path) -> list[FileSet]:
    require_file(path)
    file = NamedFile.of(path, path.parent)
    is_one_side = not file.suffix and language_of(Path(file.stem).suffix)
    if is_one_side or file.suffix in formats.SGML - {".xml"}:
        raise InputError(f"{path} is one side of a parallel corpus. Give its folder.")
    return table_sets([file])


def _sets_in_folder(
    folder: Path, chosen: Mapping[str, str | None], reading: Reading
) -> list[FileSet]:
    """Looks into other subfolders, such as `data`, only while it has found no sure set."""
    doubtful: list[FileSet] = []
    for detours in range(_DEEPEST):
        paths = list(islice(_walk(folder, detours, _DEEPEST), limits.FOLDER_ENTRIES + 1))
        if len(paths) > limits.FOLDER_ENTRIES:
            raise InputError(
                f"{folder} has over {limits.FOLDER_ENTRIES:,} files. Give the corpus's own folder."
            )
        files = [NamedFile.of(path, folder) for path in paths]
        sets = group_files(files, folder, reading)
        if sure := [found for found in sets if not found.doubtful]:
            # With no other candidate, hin.txt beside valid.tsv is the training data.
            has_train = any(split_in_name(found.name) in ("train", None) for found in sure)
            if has_train and not any(chosen.values()):
                return sure
            usable = [x for x in sets if not x.doubtful or split_in_name(x.name) != "test"]
            return sets if chosen.get("test") else usable
        doubtful = doubtful or sets
    if doubtful:
        return doubtful
    wanted = f" in {' and '.join(reading.languages)}" if reading.languages else ""
    names = listed([file.name for file in files])
    raise InputError(
        f"{folder} holds no corpus{wanted}{f', only {names}' if names else ''}. Expected files "
        "such as train.en and train.de, or train.tsv."
    )


def _walk(folder: Path, detours: int, depth: int) -> Iterator[Path]:
    """Subfolders named after a split or a language are no detour."""
    for path in sorted(folder.iterdir()):
        if NOT_DATA.fullmatch(path.name):
            continue
        if not path.is_dir():
            if path.is_file() or not path.exists():  # a broken link is to be reported
                yield path
        elif depth:
            cost = not (split_in_name(path.name) or language_of(path.name))
            if cost <= detours:
                yield from _walk(path, detours - cost, depth - 1)
