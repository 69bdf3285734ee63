"""The files and folders that all runs see: which are data, and which the runs write."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from ablations.store.contents import Contents, Stamps, joined, stamps_of
from ablations.tasks.contract import UnsafeToGoOn

_OUTPUT = re.compile(
    r"(?i)(.*[-_./])?(o|out|outputs?|save|logs?|logging|results?|runs|cache|work|tmp|wandb"
    r"|tensorboard|tb|default_root)([-_.]?(file|path|to|as|model|json|csv|dir|folder|root))?"
)
_LOG = re.compile(r".*\.(log|txt|csv|tsv|jsonl|out|err|db)|(.*/)?[^./]*")
_CHECKPOINT = re.compile(r".*\.(pt|pth|pth\.tar|ckpt|bin|safetensors|pkl|npz|h5|keras|msgpack)")
_SAVED_MODEL = re.compile(r"(?i)ckpt|checkpoint|best|last|latest|final|model")


def names_a_checkpoint(file: str) -> bool:
    """One that a program is likely to write, as against a data set in the same format."""
    is_in_an_output = any(map(names_an_output, Path(file).parts[:-1]))
    return bool(_CHECKPOINT.fullmatch(file) and (is_in_an_output or _SAVED_MODEL.search(file)))


def names_an_output(name: str) -> bool:
    """Of an option or a folder."""
    return bool(_OUTPUT.fullmatch(name))


def as_input(path: str, here: Path) -> str | None:
    """Relative where it is in the study's folder. None for that folder, and those above it."""
    full = Path(os.path.normpath(here / os.path.expanduser(path)))  # noqa: PTH111
    if here.is_relative_to(full) or len(path) > 1000:
        return None
    is_relative = full.is_relative_to(here) or not path.startswith(("/", "~"))
    return os.path.relpath(full, here) if is_relative else str(full)


def is_within(name: str, folders: Collection[str]) -> bool:
    def holds(folder: str) -> bool:
        if folder == ".":
            return not name.startswith(("/", "../"))
        return f"{name}/".startswith(f"{folder}/")

    return any(map(holds, folders))


def shared_file_error(name: str, advice: str) -> UnsafeToGoOn:
    return UnsafeToGoOn(
        f"{name} changed during the run, or an earlier one, and all runs can see it, so they may "
        f"have read each other's results. {advice}. If you changed it yourself, run the study again"
    )


@contextmanager
def watching(
    contents: Contents,
    data: Collection[str],
    outputs: Collection[str] = (),
    shared: Collection[str] = (),
    advice: str = "Give each run a place of its own",
    sources: Collection[str] = (),
) -> Iterator[dict[str, str]]:
    """Around a run. Afterwards, the mapping holds the hash of each of `data` that exists.

    Runs may add files anywhere. Only in `shared` may they use or replace one that another left.
    `sources` are the files that the run's id covers, which are never taken for a run's own.
    """
    before = {name: stamps_of(contents.folder / name) for name in {*data, *outputs}}
    written = contents.written()
    left_by_runs = {
        file: _read_at(contents, file)
        for name, stamps in before.items()
        for within in (stamps if written else ())
        if (file := joined(name, within)) in written and _CHECKPOINT.fullmatch(file)
        if file not in data  # the command names it as an input, such as a pretrained model
    }
    inputs: dict[str, str] = {}
    try:
        yield inputs
    finally:  # also after a failure: a download that it began is no change of the data
        written, new, may_be_data = contents.written(), set(), set()
        clashes = [x for x, then in left_by_runs.items() if _read_at(contents, x) > then]
        for name, stamps in before.items():
            for file, growth in _changes(contents, name, stamps):
                is_users = growth is not None and name in data and file not in written
                is_replaced = growth is not None or file == name
                is_appended_to = _LOG.fullmatch(file) and (growth is None or growth > 0)
                is_reused = is_replaced and not is_appended_to and _was_read_back(contents, file)
                if is_users or is_reused or file in left_by_runs:
                    clashes.append(file)
                if file not in sources and (not is_users or is_within(file, shared)):
                    new.add(file)
                    may_be_data.update([file] if name in data or name in shared else [])
        contents.mark_written(new, may_be_data)
    if clashes := [x for x in clashes if not is_within(x, shared) and x not in sources]:
        raise shared_file_error(min(clashes), advice)
    hashes = {name: contents.hash_of(name) for name in data if before[name]}
    inputs |= {name: hashed for name, hashed in hashes.items() if hashed}


def _changes(contents: Contents, name: str, before: Stamps) -> Iterator[tuple[str, int | None]]:
    """Each file that has been written, with the bytes that it grew by, or None if it is new."""
    for within, (size, modified, _) in stamps_of(contents.folder / name).items():
        earlier = before.get(within)
        if earlier is None or earlier[:2] != (size, modified):
            yield joined(name, within), size - earlier[0] if earlier else None


def _read_at(contents: Contents, file: str) -> int:
    try:
        return (contents.folder / file).stat().st_atime_ns
    except OSError:
        return 0


def _was_read_back(contents: Contents, file: str) -> bool:
    try:
        status = (contents.folder / file).stat()
    except OSError:
        return False
    return status.st_atime_ns > status.st_mtime_ns
