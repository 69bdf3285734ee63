"""A git commit as plain files. The repository, its index and its work tree are only read."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from lightning_modules.errors import SettingError

KEY = "code.revision"


@dataclass(frozen=True)
class Commit:
    repository: Path
    name: str
    tree: str
    """Two commits with the same files have the same."""
    subfolder: str
    """Where the study's folder is in it."""


def _git(folder: Path, *arguments: str, **environment: str) -> str:
    # A hook's GIT_DIR or GIT_INDEX_FILE would point elsewhere.
    inherited = {k: x for k, x in os.environ.items() if k not in ("GIT_DIR", "GIT_INDEX_FILE")}
    try:
        done = subprocess.run(
            ["git", "-C", folder, *arguments], capture_output=True, env=inherited | environment
        )
    except FileNotFoundError:
        raise SettingError(f"{KEY} needs git, which is not on the PATH.", KEY) from None
    if done.returncode:
        said = " ".join(os.fsdecode(done.stderr).split()).removeprefix("fatal: ").rstrip(".")
        raise SettingError(f"{KEY}: git cannot read {folder}: {said}.", KEY)
    return os.fsdecode(done.stdout).removesuffix("\n")


def find_commit(folder: Path, revision: str) -> Commit:
    top, subfolder = _git(folder, "rev-parse", "--show-toplevel", "--show-prefix").split("\n")
    try:
        name = _git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except SettingError:
        raise SettingError(f"{top} has no branch, tag or commit '{revision}'.", KEY) from None
    return Commit(Path(top), name, _git(folder, "rev-parse", f"{name}^{{tree}}"), subfolder)


def export_folder(cache: Path, tree: str) -> Path:
    return cache / "commits" / tree[:16]


def export(commit: Commit, cache: Path) -> Path:
    """Made once, in the store, so that compute nodes need no git."""
    target = export_folder(cache, commit.tree)
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            _check_out(commit.repository, commit.name, Path(scratch, "files"), Path(scratch))
            try:
                Path(scratch, "files").rename(target)
            except OSError:
                if not target.exists():  # else another command was quicker
                    raise
    return target


def _check_out(repository: Path, name: str, into: Path, scratch: Path) -> None:
    """Through an index of its own: `git archive` would drop files marked export-ignore."""
    index = Path(tempfile.mkdtemp(dir=scratch), "index")
    into.mkdir(exist_ok=True)
    own = {"GIT_INDEX_FILE": str(index)}
    _git(
        repository, "-c", "core.splitIndex=false", "read-tree", "--no-sparse-checkout", name, **own
    )
    # As its work tree, or git would apply the `.gitattributes` of the user's.
    own["GIT_DIR"] = _git(repository, "rev-parse", "--absolute-git-dir")
    _git(into, "--work-tree", str(into), "checkout-index", "--all", **own)
    for entry in _git(repository, "ls-tree", "-rz", name).split("\0"):
        if entry.startswith("160000"):
            description, _, path = entry.partition("\t")
            if not (repository / path / ".git").exists():
                raise SettingError(
                    f"the submodule {path} is not checked out in {repository}, so the runs would "
                    "find it empty. Run `git submodule update --init --recursive` there.",
                    KEY,
                )
            _check_out(repository / path, description.split()[2], into / path, scratch)
