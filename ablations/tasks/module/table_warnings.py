"""What the finished runs of a module show that their scores do not."""

from collections.abc import Iterator, Sequence
from statistics import mean
from typing import Any

from ablations.store.folders import TrainingFolder
from ablations.tasks.abilities import FinishedVariant
from ablations.tasks.module.logged_scores import read_scores, unused_examples

_UNEQUAL_SHARE = 0.1
_BUDGET = ("train.steps", "train.epochs", "trainer.max_time")
_MOST_RUNS = 5
"""Of a variant that are looked at."""


def _record(folder: TrainingFolder) -> dict[str, Any]:
    """Without its scores' file, a run's history has a point for each epoch that it began."""
    return read_scores(folder) or {"epochs": len(folder.history()), "rounded": True}


def _unequal(variant: Sequence[dict[str, Any]], baseline: Sequence[dict[str, Any]]) -> str | None:
    """In passes over the data, which a change of batch size alone leaves the same."""
    sides, both = (variant, baseline), [*variant, *baseline]
    unit = "epochs" if all(x["epochs"] for x in both) else "batches"
    ours, theirs = (mean(x.get(unit, 0) for x in side) for side in sides)
    slack = 0.99 if any("rounded" in x for x in both) else 0
    if abs(ours - theirs) <= max(_UNEQUAL_SHARE * theirs, slack):
        return None
    if unit == "epochs" and all("batches" in x for x in both):
        own, other = (f"{mean(x['batches'] for x in side):,.0f}" for side in sides)
        return f"{own} batches ({ours:.3g} epochs), the baseline on {other} ({theirs:.3g})"
    return f"{ours:,.0f} {unit}, the baseline on {theirs:,.0f}"


def warnings_of(variants: Sequence[FinishedVariant], split: str) -> Iterator[str]:
    records = [[_record(run.training) for run in x.runs[:_MOST_RUNS]] for x in variants]
    baseline, unequal = variants[0].setup.config, []
    for variant, found in zip(variants[1:], records[1:], strict=True):
        is_meant = any(variant.setup.config.get(key) != baseline.get(key) for key in _BUDGET)
        if found and records[0] and not is_meant and (amounts := _unequal(found, records[0])):
            unequal.append(f"'{variant.name}' trained on {amounts}")
    if unequal:
        more = f"; and {len(unequal) - 3} more variants" if len(unequal) > 3 else ""
        why = " train.epochs would give each the same passes." if baseline["train.steps"] else ""
        yield f"Unequal training: {'; '.join(unequal[:3])}{more}.{why}"
    goals = list(variants[0].setup.goals)
    for record in (found[0] for found in records if found and "splits" in found[0]):
        if record["shuffled"]:
            yield "Values by example are not used from a loader that shuffles."
        if record.get("unaligned"):
            yield (
                "Predictions and groups are not used where their columns differ in length, or "
                "several loaders return one name. Give each loader a benchmark's name: arc/label."
            )
        logged = record["splits"].get(split)
        for name in unused_examples(logged, goals, split) if logged else ():
            yield f"The values by example of {name} are not used: another mean was logged."
