"""Freeing a study's disk space, without touching what another study uses."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import Timeout

from ablations.records.plan import Plan, Run
from ablations.store.files import REMOVED, remove_folder
from ablations.store.folders import WEIGHTS_REMOVED, TrainingFolder
from ablations.store.store import HEX, Store
from lightning_modules.errors import InputError


@contextmanager
def claiming(folders: Iterable[TrainingFolder]) -> Iterator[None]:
    with ExitStack() as stack:
        for folder in folders:
            try:
                stack.enter_context(folder.lock())
            except Timeout:
                raise InputError(f"{folder.path} is being trained. Stop that run first.") from None
        yield


def discard_trainings(store: Store, runs: Iterable[Run]) -> None:
    for folder in require_unclaimed({store.folder(run).training for run in runs}):
        with claiming([folder]):
            remove_folder(folder.path)


def require_unclaimed(folders: Iterable[TrainingFolder]) -> list[TrainingFolder]:
    """Refuses before anything is removed."""
    present = [folder for folder in folders if folder.path.exists()]
    for folder in present:
        with claiming([folder]):
            pass
    return present


def other_plans(store: Store, plans: Sequence[Plan]) -> list[Plan]:
    titles = {plan.title for plan in plans}
    others = [plan for plan in store.plans() if plan.title not in titles]
    return others + [included for plan in others for included in plan.included.values()]


def removable(store: Store, plans: Sequence[Plan], weights_only: bool) -> list[Path]:
    others = other_plans(store, plans)
    kept = [run for plan in others for run in (*plan.all_runs(), *plan.left_behind)]
    kept_trainings, kept_runs = {run.training_id for run in kept}, {run.id for run in kept}
    paths = set()
    for run in (run for plan in plans for run in (*plan.all_runs(), *plan.left_behind)):
        folder = store.folder(run)
        if run.training_id not in kept_trainings:
            if not weights_only:
                paths.add(folder.training.path)
            elif folder.record():
                paths |= {folder.training.weights, folder.training.optimizer}
        elif run.id not in kept_runs and not weights_only:
            paths.add(folder.path)
    kinds = ("corpora", "pieces", "tokens", "revisions", "commits", "functions")
    caches = [f"cache/{name}" for name in kinds]
    hashed = HEX * 16
    # What an earlier removal had begun when it was killed.
    patterns = [f"{x}/{REMOVED}{hashed}" for x in ("runs", f"runs/{hashed}", "sources", *caches)]
    if not others and not weights_only:
        patterns += [f"{x}/{hashed}" for x in ("sources", "cache/downloads", *caches)]
        patterns += [f"searches/{hashed}.json", f"inputs/*{hashed}.json", f"cache/inputs/{hashed}*"]
    paths.update(path for pattern in patterns for path in store.root.glob(pattern))
    return sorted(path for path in paths if path.exists())


def remove(store: Store, paths: Sequence[Path]) -> None:
    runs = store.root / "runs"

    def trainings(path: Path) -> list[TrainingFolder]:
        inside = path.is_relative_to(runs) and not path.name.startswith(REMOVED)
        return [TrainingFolder(runs / path.relative_to(runs).parts[0])] if inside else []

    require_unclaimed({folder for path in paths for folder in trainings(path)})
    for path in paths:
        with claiming(trainings(path)):
            if path.name in ("weights.pt", "optimizer.pt"):
                path.with_name(WEIGHTS_REMOVED).touch()
            remove_folder(path) if path.is_dir() else path.unlink(missing_ok=True)
