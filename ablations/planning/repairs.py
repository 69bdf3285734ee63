"""Finished runs that must be made again: their files are damaged, or we have mended a fault."""

from collections.abc import Iterator
from typing import NamedTuple

from ablations.planning.entries import Entry, entries
from ablations.records.plan import Plan
from ablations.store.removal import claiming
from ablations.store.store import Store
from ablations.tasks import task_of


class Defect(NamedTuple):
    entry: Entry
    says: str
    retrains: bool
    is_damage: bool = False


def defects(store: Store, plan: Plan, read_weights: bool = False) -> Iterator[Defect]:
    faults = task_of(plan.rows[0].setup).faults
    for entry in entries(plan):
        folder = store.folder(entry.run)
        if (record := folder.record()) is None:
            continue
        lost = folder.training.damaged(read_weights)
        for path in (*lost, *folder.damaged(record)):
            state = "damaged" if path.exists() else "missing"
            yield Defect(entry, f"{path.relative_to(store.root)} is {state}", path in lost, True)
        for fault in faults:
            retrains = fault.stage == "training"
            made = (retrains and folder.training.trained()) or record
            is_old = made.revision < fault.mended_in
            if is_old and fault.touches(entry.setup) and fault.shows_in(entry.setup, folder):
                yield Defect(entry, f"an earlier release gave it {fault.says}", retrains)


def defect_warnings(store: Store, plan: Plan) -> list[str]:
    found = list({x.says: f"'{x.entry.name}': {x.says}" for x in defects(store, plan)}.values())
    more = f"; and {len(found) - 3} more" * (len(found) > 3)
    return [f"{'; '.join(found[:3])}{more}. `ablate run` makes such runs again."] if found else []


def discard_defects(store: Store, plan: Plan) -> Iterator[str]:
    """So that just those runs count as missing. Yields what was wrong with each."""
    for entry, says, retrains, _ in list(defects(store, plan, read_weights=True)):
        folder = store.folder(entry.run)
        with claiming([folder.training]):
            folder.forget()
            if retrains:
                folder.training.forget()
        yield f"'{entry.name}' is {'trained' if retrains else 'scored'} again: {says}."
