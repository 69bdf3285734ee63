"""Which study file a stored plan came from. Names don't tell: two files may share one."""

import itertools
import os
from pathlib import Path

from ablations.records.plan import Plan
from ablations.store.store import Store
from ablations.study.shipped import shipped_studies


def located(store: Store, plan: Plan, path: str) -> Path:
    """Where a path of the plan is now, if the project was moved or copied with its store."""
    moved = os.path.normpath(store.root / os.path.relpath(path, plan.home or store.root))
    return Path(moved if os.path.exists(moved) else path)  # noqa: PTH110


def came_from(store: Store, plan: Plan, path: Path, text: str, surely: bool = False) -> bool:
    source = located(store, plan, plan.source)
    if path in shipped_studies().values():  # of any installation
        return plan.command.split()[2:3] == [path.stem]
    # The first release did not say where the store was, so its copies have only their text.
    is_another = source.exists() and (surely or bool(plan.home))
    return source.resolve() == path.resolve() or (plan.study_text == text and not is_another)


def own_title(store: Store, plan: Plan) -> str:
    """Numbered, where it would replace the study of another file that is still there."""
    taken = set()
    for stored in store.plans():
        if stored.title.partition(") #")[0].rstrip(")") == plan.title.rstrip(")"):
            if came_from(store, stored, Path(plan.source), plan.study_text):
                return stored.title
            if located(store, stored, stored.source).exists():
                taken.add(stored.title)
    titles = (plan.title + f" #{n}" * (n > 1) for n in itertools.count(1))
    return next(title for title in titles if title not in taken)
