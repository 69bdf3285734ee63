"""Finished runs that must be made again: their files are damaged, or their scores outdated."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from ablations.analysis.flags import some_names
from ablations.planning.entries import Entry, entries
from ablations.records.plan import Plan
from ablations.store import migrations
from ablations.store.files import read_json
from ablations.store.removal import claiming
from ablations.store.store import Store
from ablations.tasks.registry import task_of
from lightning_modules.errors import InputError

_OUTDATED = "an earlier release scored it, and this one may score it differently"
_MOST_LISTED = 3


class Defect(NamedTuple):
    entry: Entry
    cause: str
    remedy: Literal["trained", "scored"] | None
    """None if the files that scoring needs are not in the store."""
    is_damage: bool = False


def defects(store: Store, plan: Plan, thorough: bool = False) -> Iterator[Defect]:
    """Only with `thorough` are weights and other large files read."""
    task = task_of(plan.rows[0].setup)
    for entry in entries(plan):
        folder = store.folder(entry.run)
        if (record := folder.record()) is None:
            continue
        lost = folder.training.damaged(thorough)
        for path in (*lost, *folder.damaged(record)):
            cause = f"{path.relative_to(store.root)} is {'damaged' if path.exists() else 'missing'}"
            yield Defect(entry, cause, "trained" if path in lost else "scored", is_damage=True)
        trained = folder.training.trained() or record
        is_outdated = migrations.scoring_revision(entry.setup, record) < task.revision
        if fault := migrations.training_fault(entry.setup, trained):
            yield Defect(entry, f"in an earlier release, {fault}", "trained")
        elif is_outdated and trained.status == "finished":
            yield Defect(entry, _OUTDATED, "scored" if folder.training.can_be_scored() else None)


def _summaries(found: Collection[Defect]) -> str:
    names = defaultdict(list)
    for defect in found:
        names[defect.cause].append(defect.entry.name)
    parts = [f"{some_names(runs, 'runs')}: {cause}" for cause, runs in names.items()]
    if len(parts) > _MOST_LISTED:
        parts[_MOST_LISTED:] = [f"and {len(parts) - _MOST_LISTED} more"]
    return "; ".join(parts)


def defect_warnings(store: Store, plan: Plan) -> list[str]:
    found, warnings = list(defects(store, plan)), []
    if repairable := [defect for defect in found if defect.remedy]:
        warnings.append(f"{_summaries(repairable)}. `ablate run` makes such runs again.")
    if kept := [defect for defect in found if not defect.remedy]:
        warnings.append(
            f"{_summaries(kept)}. The store lacks the files for that, so only "
            "`ablate run --retrain` brings such runs up to date."
        )
    return warnings


def discard_defects(store: Store, plan: Plan) -> list[str]:
    """So that just those runs count as missing. Returns what was wrong with them."""
    by_remedy = defaultdict(list)
    for defect in list(defects(store, plan, thorough=True)):
        if defect.remedy:
            folder = store.folder(defect.entry.run)
            with claiming([folder.training]):
                folder.forget()
                if defect.remedy == "trained":
                    folder.training.forget()
            by_remedy[defect.remedy].append(defect)
    return [f"To be {remedy} again: {_summaries(found)}." for remedy, found in by_remedy.items()]


def require_weights_for_new_defaults(store: Store, plan: Plan, chosen: Collection[str]) -> None:
    """A default that we changed must not cost a training. `chosen` are the keys that are set."""
    for entry in entries(plan):
        folder = store.folder(entry.run)
        if folder.record() or not folder.training.trained() or folder.training.can_be_scored():
            continue
        scored = [x.parent for x in folder.training.path.glob("*/result.json")]
        configs = [migrations.read_setup(read_json(x / "config.json")).config for x in scored]
        for key, former in migrations.FORMER_DEFAULTS.items():
            now = entry.setup.config.get(key)
            if key not in chosen and any(then.get(key) == former != now for then in configs):
                raise InputError(
                    f"'{entry.name}' was scored with {key}={former}, but the default is now "
                    f"{now}, and the store has no weights to score it again. Add "
                    f"--set {key}={former} to keep its scores, or --retrain to train anew."
                )
