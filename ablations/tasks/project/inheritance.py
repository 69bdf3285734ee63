"""A parent's files reach its own children, as copies, and no other run."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ablations.records.plan import Setup
from ablations.store.contents import joined, stamps_of
from ablations.store.files import remove_folder
from ablations.tasks.common_paths import names_a_checkpoint
from ablations.tasks.contract import UnsafeToGoOn
from lightning_modules.errors import SettingError


def require_own_directory(*setups: Setup) -> None:
    if any("." in setup.config["shared"] for setup in setups):
        raise SettingError(
            "with a parent, each run needs a working directory of its own. In place of '.', list "
            "under 'shared' only the folders of downloads.",
            "shared",
        )


def copy_folders(targets: Mapping[Path, Path]) -> None:
    """A link such as `last.ckpt` must lead to the copy, or a child would save over its parent."""
    for source, target in targets.items():
        shutil.copytree(source, target, symlinks=True)
    for link in [x for top in targets.values() for x in top.rglob("*") if x.is_symlink()]:
        for source, target in targets.items():
            if (leads_to := link.readlink()).is_relative_to(source):
                link.unlink()
                link.symlink_to(target / leads_to.relative_to(source))


@contextmanager
def guarding_the_parent(files: Path) -> Iterator[None]:
    """Around a child's run, which may find the parent's own paths in the files that it got."""
    before = stamps_of(files)
    try:
        yield
    finally:
        if changed := before.items() ^ stamps_of(files).items():
            remove_folder(files)  # so that the parent is trained again
            raise UnsafeToGoOn(
                f"its parent's {Path(min(changed)[0]).name} changed during the run, so other runs "
                "would start from the wrong file. Save by a path from the run's own folder"
            )


@contextmanager
def guarding_common_folders(here: Path, names: Collection[str]) -> Iterator[None]:
    """Around a parent's run. The children of every seed would find the last one's checkpoint."""
    before = {name: stamps_of(here / name) for name in names}
    yield
    for name, stamps in before.items():
        written = (joined(name, x) for x, y in stamps_of(here / name).items() if stamps.get(x) != y)
        for file in filter(names_a_checkpoint, written):
            raise UnsafeToGoOn(
                f"the parent wrote {file}, which all runs see, so they would not "
                "each continue from their own parent. Save it in the run's folder or working "
                "directory. If it is a download, run the study again"
            )
