"""What the finished runs of a module show that their scores do not."""

from collections.abc import Iterator, Sequence
from statistics import mean
from typing import Any

from ablations.store.folders import TrainingFolder
from ablations.tasks.contract import FinishedRow
from ablations.tasks.module.scoring import read_scores, unused_examples

_UNEQUAL_SHARE = 0.1
_BUDGET = ("train.steps", "train.epochs", "trainer.max_time")
_MOST_RUNS = 5
"""Of a row that are looked at."""


def _record(folder: TrainingFolder) -> dict[str, Any]:
    """Without its scores' file, a run's history has a point for each epoch that it began."""
    return read_scores(folder) or {"epochs": len(folder.history()), "rounded": True}


def _unequal(row: Sequence[dict[str, Any]], base: Sequence[dict[str, Any]]) -> str | None:
    """In passes over the data, which a change of batch size alone leaves the same."""
    both = [*row, *base]
    unit = "epochs" if all(x["epochs"] for x in both) else "batches"
    ours, theirs = (mean(x.get(unit, 0) for x in side) for side in (row, base))
    slack = 0.99 * any("rounded" in x for x in both)
    if abs(ours - theirs) <= max(_UNEQUAL_SHARE * theirs, slack):
        return None
    if unit == "epochs" and all("batches" in x for x in both):
        own, other = (f"{mean(x['batches'] for x in side):,.0f}" for side in (row, base))
        return f"{own} batches ({ours:.3g} epochs), the base on {other} ({theirs:.3g})"
    return f"{ours:,.0f} {unit}, the base on {theirs:,.0f}"


def warnings_of(rows: Sequence[FinishedRow], split: str) -> Iterator[str]:
    records = [[_record(run.training) for run in row.runs[:_MOST_RUNS]] for row in rows]
    base, unequal = rows[0].setup.config, []
    for row, found in zip(rows[1:], records[1:], strict=True):
        is_meant = any(row.setup.config.get(key) != base.get(key) for key in _BUDGET)
        if found and records[0] and not is_meant and (amounts := _unequal(found, records[0])):
            unequal.append(f"'{row.name}' trained on {amounts}")
    if unequal:
        more = f"; and {len(unequal) - 3} more rows" * (len(unequal) > 3)
        why = " train.steps counts the updates of all optimizers; train.epochs counts passes."
        yield f"Unequal training: {'; '.join(unequal[:3])}{more}." + why * bool(base["train.steps"])
    for record in (found[0] for found in records if found and "splits" in found[0]):
        if record["shuffled"]:
            yield "Values by example are not used from a loader that shuffles."
        logged = record["splits"].get(split)
        for name in unused_examples(logged, list(rows[0].setup.goals), split) if logged else ():
            yield f"The values by example of {name} are not used: another mean was logged."
