"""Which parents must be trained. One is needed only while a run has yet to train from it."""

from collections.abc import Iterable

from ablations.planning.entries import Entry, entries
from ablations.records.plan import Plan
from ablations.store.removal import claiming
from ablations.store.store import Store
from ablations.tasks.abilities import Continues
from ablations.tasks.registry import task_of
from lightning_modules.errors import InputError


def _needs_training(store: Store, entry: Entry) -> bool:
    folder = store.folder(entry.run)
    return folder.record() is None and not folder.training.can_be_scored()


def awaited_parent(store: Store, entry: Entry) -> Entry | None:
    if entry.run.parent is None or store.folder(entry.run.parent).record():
        return None
    return entry.parent if _needs_training(store, entry) else None


def after_their_parents(store: Store, runs: Iterable[Entry]) -> list[Entry]:
    """The runs, behind the parents that they wait for."""
    runs = list(runs)
    parents = filter(None, (awaited_parent(store, entry) for entry in runs))
    return [*{parent.run.id: parent for parent in parents}.values(), *runs]


def discard_unusable_parents(store: Store, plan: Plan, thorough: bool = False) -> list[str]:
    """Those whose files are gone or damaged, where a run needs them. Returns their names."""
    children = [entry for entry in entries(plan) if entry.run.parent]
    needed = (x.parent for x in children if _needs_training(store, x))
    names = []
    for parent in {x.run.id: x for x in needed if x}.values():
        folder, task = store.folder(parent.run), task_of(parent.setup)
        if (record := folder.record()) and record.status != "finished":
            continue
        is_kept = isinstance(task, Continues) and task.can_continue(folder.training)
        if not record or (is_kept and not folder.training.damaged(thorough)):
            continue
        heirs = (x for x in children if x.run.parent == parent.run)
        if any(x.setup.parent_seed is not None and not _needs_training(store, x) for x in heirs):
            raise InputError(
                "The store lacks the checkpoint of the parent that all runs share. A new one may "
                "differ from the one that the finished runs continued, so add --retrain to train "
                "them all again."
            )
        with claiming([folder.training]):
            folder.forget()
            folder.training.forget()
        names.append(parent.name)
    return names
