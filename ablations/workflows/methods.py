"""`methods`: the paragraph for a paper, from what was really run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ablations.analysis.flags import listed
from ablations.analysis.table import Table
from ablations.planning.amendments import amendments_of
from ablations.records.locations import data_locations
from ablations.records.plan import Plan, PlannedRow
from ablations.report import wording
from ablations.report.columns import tested_columns
from ablations.report.numbers import abbreviated, duration
from ablations.report.printable import printable, settings
from ablations.store.folders import RunRecord
from ablations.store.spent import seconds_by_training
from ablations.store.store import Store
from ablations.tasks.abilities import Describes
from ablations.tasks.registry import task_of
from ablations.workflows.tables import tabulate
from lightning_modules.data.readers.records import counted
from lightning_modules.errors import InputError

_MOST_VARIANTS_NAMED = 10
_PRECISIONS = {"32-true": "float32", "bf16-mixed": "mixed bfloat16", "16-mixed": "mixed float16"}


def methods(store: Store, plan: Plan) -> tuple[str, Sequence[str]]:
    """The paragraph, and the table's warnings."""
    folders = [store.folder(run) for run in plan.needed_runs()]
    records = [record for folder in folders if (record := folder.record())]
    if not records:
        raise InputError(f"{plan.title} has no finished run to describe: {plan.command}")
    table = tabulate(store, plan)
    sentences = [
        *_model(plan, table),
        *_parent(plan),
        *_variants(plan),
        *_tuning(plan),
        *_seeds(plan, table),
        *_test(table),
        _cost(records, seconds_by_training(folders)),
    ]
    return printable(" ".join(sentences)), table.warnings


def _shown(row: PlannedRow, values: Mapping[str, Any]) -> str:
    """A file goes by its name, not by where it was."""
    paths = [*row.setup.plugins, *data_locations(row.setup.config, "path")]
    rounded = {key: float(f"{x:.3g}") if isinstance(x, float) else x for key, x in values.items()}
    return settings(
        {key: Path(str(x)).name if x and x in paths else x for key, x in rounded.items()}
    )


def _model(plan: Plan, table: Table) -> Iterator[str]:
    bases = [row for row in plan.rows if row.own_name == "base"]
    first, task = bases[0].setup, task_of(bases[0].setup)
    description = task.describe(first) if isinstance(task, Describes) else first.data_label
    size = table.rows[0].result.parameters
    where = f"In the setting '{bases[0].setting}', the" if bases[0].setting else "The"
    yield f"{where} baseline is {description}."
    if size:
        yield f"It has {abbreviated(size)} parameters."
    others = []
    for row in bases[1:]:
        own = {key: x for key, x in row.setup.config.items() if first.config.get(key) != x}
        others.append(f"'{row.setting}' ({_shown(row, own)})")
    if others:
        yield f"The study was repeated in {listed(others)}."


def _parent(plan: Plan) -> Iterator[str]:
    base = plan.rows[0]
    if base.setup.parent:
        changes = f" ({_shown(base, plan.parent_changes)})" if plan.parent_changes else ""
        whose = (
            "the same for all seeds" if base.setup.parent_seed is not None else "one for each seed"
        )
        yield f"Every run continues from the checkpoint of a parent run{changes}, {whose}."


def _variants(plan: Plan) -> Iterator[str]:
    rows = [row for row in plan.rows[1:] if row.setting == plan.rows[0].setting]
    named = [f"{row.own_name} ({_shown(row, row.changes)})" for row in rows]
    if rows:
        which = f": {listed(named)}" if len(rows) <= _MOST_VARIANTS_NAMED else ""
        yield f"We compare it with {counted(len(rows), 'variant')}{which}."
    for quantity, key in plan.match.items():
        what = quantity.replace("flops", "training FLOPs")
        where = listed([f"'{name}'" for name in plan.matched_rows] or ["each variant"])
        yield f"In {where}, {key} was set to match the baseline's {what}."


def _tuning(plan: Plan) -> Iterator[str]:
    if plan.tune:
        ranges = [
            f"{key} ({x['choices'] or '{low:g} to {high:g}'.format(**x)})"
            for key, x in plan.tune["space"].items()
        ]
        rows = (
            listed([f"'{name}'" for name in plan.tune["rows"]])
            if plan.tune["rows"]
            else "every variant"
        )
        trials = counted(plan.tune["trials"], "trial")
        yield (
            f"For {rows}, we tuned {listed(ranges)} with {trials} on validation "
            f"{plan.objective.label}, using a seed that no reported run has."
        )


def _seeds(plan: Plan, table: Table) -> Iterator[str]:
    yield f"Scores are means and standard deviations over seeds ({wording.scope(table)})."
    if plan.looks:
        labels = [metric.label for metric in plan.metrics if metric.name in plan.settle]
        yield (
            f"Testing was sequential, with analyses at {listed(list(map(str, plan.looks)))} seeds "
            f"while a variant's verdict on {'the Average of ' if plan.average else ''}"
            f"{' or '.join(labels or plan.settle)} was inconclusive; each analysis "
            "had a share of the significance level in proportion to its seeds."
        )
    statuses = Counter[str](
        {run.id: run.status for row in table.rows for run in row.result.runs}.values()
    )
    statuses["unfinished"] = statuses["pending"] + statuses["running"]
    if lost := [f"{statuses[x]} {x}" for x in ("diverged", "failed", "unfinished") if statuses[x]]:
        yield f"The means leave out some runs: {listed(lost)}."
    yield from amendments_of(plan)


def _test(table: Table) -> Iterator[str]:
    if tested := tested_columns(table):
        resampled = [column.metric.label for column in tested if column.examples]
        which = f", for {listed(resampled)}," if len(resampled) < len(tested) else ""
        bootstrap = f" and{which} the {table.results.examples} (paired bootstrap, 1,000 resamples)"
        yield (
            f"We tested each difference from {wording.references(table)}, with a moderated t-test "
            f"whose error covers the seeds{bootstrap if resampled else ''}, at p < 0.05 with "
            f"Holm's correction over {wording.family(table)}."
        )
        if any(column.groups for column in tested):
            yield "Groups of examples were resampled whole."
        yield from wording.sums(table)
        yield "Each interval has the level at which Holm's procedure tested it, 95% or more."
    if logs := [column.metric.label for column in tested if column.metric.log]:
        yield f"We tested the logarithm of {listed(logs)}."
    margins = [
        f"{x.margin} of the baseline's {x.metric.label}"
        if x.margin.relative
        else f"{x.margin} in {x.metric.label}"
        for x in tested
        if x.margin
    ]
    if margins:
        yield f"Equivalence was tested by two one-sided tests, with a margin of {listed(margins)}."
    if signatures := wording.signatures(table):
        yield f"The metrics' signatures are {'; '.join(signatures)}."


def _cost(records: Sequence[RunRecord], seconds: Sequence[float]) -> str:
    def used(key: str) -> list[str]:
        return sorted({x.environment[key] for x in records if key in x.environment})

    precisions = sorted({_PRECISIONS.get(x.precision, x.precision) for x in records if x.precision})
    on_cpu = any(record.device in ("cpu", None) for record in records)
    threads = []
    if on_cpu and (counts := used("threads")):
        threads = [f"{' or '.join(counts)} {'thread' if counts == ['1'] else 'threads'} a run"]
    libraries = [f"PyTorch {version}" for version in used("torch")]
    details = [*threads, *precisions, *libraries]
    text = f"With scoring, the {counted(len(seconds), 'training')} took {duration(sum(seconds))}"
    text += f" on {listed(used('hardware'))}" if used("hardware") else ""
    return f"{text} ({', '.join(details)})." if details else f"{text}."
