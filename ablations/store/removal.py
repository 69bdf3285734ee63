"""Freeing a study's disk space, without touching what another study uses."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import Timeout

from ablations.plan import Plan, Run
from ablations.store.entries import tuning_title
from ablations.store.files import file_name, remove_folder
from ablations.store.folders import TrainingFolder
from ablations.store.store import Store
from ablations.store.trackers import Trackers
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
    for folder in _unclaimed({store.folder(run).training for run in runs}):
        with claiming([folder]):
            remove_folder(folder.path)


def _unclaimed(folders: Iterable[TrainingFolder]) -> list[TrainingFolder]:
    """Refuses before anything is removed."""
    present = [folder for folder in folders if folder.path.exists()]
    for folder in present:
        with claiming([folder]):
            pass
    return present


def removable(store: Store, plans: Sequence[Plan], weights_only: bool) -> list[Path]:
    titles = {plan.title for plan in plans}
    others = [plan for plan in store.plans() if plan.title not in titles]
    others += [included for plan in others for included in plan.included.values()]
    kept = [run for plan in others for run in (*plan.all_runs(), *plan.left_behind)]
    kept_trainings, kept_runs = {run.training_id for run in kept}, {run.id for run in kept}
    paths = set()
    for run in (run for plan in plans for run in (*plan.all_runs(), *plan.left_behind)):
        folder = store.folder(run)
        if run.training_id not in kept_trainings:
            if not weights_only:
                paths.add(folder.training.path)
            elif folder.record():
                paths.add(folder.training.weights)
        elif run.id not in kept_runs and not weights_only:
            paths.add(folder.path)
    if not others and not weights_only:
        paths |= {store.cache, store.root / "searches"}
    return sorted(path for path in paths if path.exists())


def remove(store: Store, paths: Sequence[Path]) -> None:
    runs = store.root / "runs"

    def trainings(path: Path) -> list[TrainingFolder]:
        inside = path.is_relative_to(runs)
        return [TrainingFolder(runs / path.relative_to(runs).parts[0])] if inside else []

    _unclaimed({folder for path in paths for folder in trainings(path)})
    for path in paths:
        with claiming(trainings(path)):
            remove_folder(path) if path.is_dir() else path.unlink()


def forget(store: Store, plan: Plan, trackers: Trackers) -> None:
    """Takes a study out of MLflow, Optuna and the store's own list."""
    with trackers.exclusive():
        mirror = trackers.mlflow()
        for title in (plan.title, tuning_title(plan)):
            for run_id in mirror.remove(plan, title):
                shutil.rmtree(
                    store.root / "artifacts" / file_name(title) / run_id, ignore_errors=True
                )
        trackers.optuna().remove(plan)
    store.plan_file(plan.title).unlink()
