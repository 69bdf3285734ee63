"""`plan`: what a study holds, and what is left of it in time, memory and disk."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from ablations.analysis.table import build_table
from ablations.execution.engines import Resources
from ablations.planning.entries import entries
from ablations.planning.matching import matched_rows
from ablations.planning.results import combined, read_results
from ablations.planning.runs import cautions, lacks_data, prepare_data
from ablations.records.locations import data_locations
from ablations.records.plan import Plan
from ablations.records.results import VALIDATION, RowResult, RunResult, StudyResults
from ablations.report.numbers import abbreviated, duration, scientific
from ablations.report.records import to_dict
from ablations.report.sheets import Sheet, panel_of
from ablations.store.store import Store
from ablations.study.changes import locating_errors
from ablations.study.loader import Study
from ablations.study.variants import Row, expand_rows
from ablations.tasks.abilities import Size, Sizes
from ablations.workflows.lookup import fresh_plan
from ablations.workflows.probes import (
    Measured,
    MissingRun,
    missing_work,
    needs_of,
    possible_work,
    probe_rows,
)
from lightning_modules.data.readers.records import counted
from lightning_modules.errors import InputError

_REPORT_SECONDS = 10
_WORTH_BF16 = 1.15
"""A smaller gain is within a probe's noise."""


def _plan_if_data(
    study: Study, store: Store, cache: Path, probe: bool, say: Callable[[str], None]
) -> Plan | None:
    config = study.resolve(study.base)
    paths, hub = data_locations(config, "path"), data_locations(config, "hub")
    if lacks_data(study, config):
        return None
    if hub and not probe and not store.exists:
        return None  # nothing is trained yet, and the counts are not worth a download
    try:
        return fresh_plan(study, store, cache)
    except InputError as error:
        is_absent = "out of reach" in str(error) or not all(Path(x).exists() for x in paths)
        if not is_absent:
            raise
        say(f"Warning: {error}")
        return None


def _results(
    study: Study, rows: Sequence[Row], plan: Plan | None, store: Store, cache: Path
) -> StudyResults:
    unnamed = [RunResult("", seed, "pending") for seed in study.first_seeds]
    if plan is None:
        split, title = study.file.split or VALIDATION, f"{study.name} ({study.scale})"
        results = StudyResults(study.name, split, [], [], title, warnings=cautions(study, rows))
        bare = [
            RowResult(x.own_name, [], x.changes, against=x.against, parts=x.parts) for x in rows
        ]
    else:
        results = read_results(store, plan)
        parts = results.settings.values() or [results]
        bare = [row for part in parts for row in part.rows if row.group != "quoted" or row.runs]
    sized: dict[str | None, list[RowResult]] = defaultdict(list)
    for n, (row, result) in enumerate(zip(rows, bare, strict=True)):
        setup = plan.rows[n].setup if plan else None
        with locating_errors(row.settings, study.document.name, row.name):
            config, task = setup.config if setup else row.config, study.task
            size = task.size(config, setup, cache) if isinstance(task, Sizes) else Size()
        sized[row.setting].append(replace(result, runs=result.runs or unnamed, **vars(size)))
    return combined({name: replace(results, rows=x, settings={}) for name, x in sized.items()})


def _bytes(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def estimate(
    study: Study,
    store: Store,
    cache: Path,
    resources: Resources | None,
    say: Callable[[str], None],
    seen: set[str],
) -> Sheet:
    """Without `resources`, or without the data, the counts alone."""
    rows = expand_rows(study)
    plan = _plan_if_data(study, store, cache, resources is not None, say)
    rows = matched_rows(study, rows, store, cache if plan else None)
    for note in prepare_data(study, rows, plan, cache) if plan else ():
        say(note)
    results = _results(study, rows, plan, store, cache)
    work = missing_work(store, plan, seen) if plan else []
    possible = possible_work(store, plan, seen) if plan else []
    needs: dict[str, Any] = dict.fromkeys(
        ("workers", "seconds", "seconds_at_most", "memory_bytes", "gpu_memory_bytes", "disk_bytes")
    )
    probes: dict[str, Measured] = {}
    notes = ["FLOPs count the matrix products of one run's training."]
    if plan is None:
        notes.append(
            "Without the data: a full vocabulary, and sentences of 30 tokens, are assumed."
        )
    elif not work:
        needs |= {"seconds": 0.0, "seconds_at_most": 0.0, "memory_bytes": 0, "disk_bytes": 0}
        notes.insert(0, "Nothing is left to train.")
    elif resources is not None:
        say("Timing a few steps of each variant...")
        wanted = {piece.row for piece in (*work, *possible)}
        parents = {x.parent.row.name: x.parent.row for x in entries(plan) if x.parent}
        probed = [x for x in (*parents.values(), *plan.rows) if x.name in wanted]
        probes, slots, start_up = probe_rows(probed, store, cache, resources)
        if probes:
            needs = needs_of([*work, *possible], probes, slots)
            needs["seconds_at_most"] = needs["seconds"] + start_up + _REPORT_SECONDS
            needs["seconds"] = needs_of(work, probes, slots)["seconds"] + start_up + _REPORT_SECONDS
            notes[:0] = [*_outlook(needs, store, bool(plan.tune)), *_on_bf16(work, probes)]

    data = to_dict(build_table(results))
    records = [
        {
            "name": row.name,
            "parameters": row.parameters,
            "flops": row.flops,
            "runs": len(row.runs),
            "trained": sum(run.status in ("finished", "diverged") for run in row.runs),
            "seconds_per_run": MissingRun(row.name, True).seconds(probes[row.name])
            if row.name in probes
            else None,
        }
        for row in results.rows
    ]
    listed = [row for x in data.get("settings", [data]) for row in x["rows"]]
    for nested, record in zip(listed, records, strict=True):
        nested |= {key: record[key] for key in ("trained", "seconds_per_run")}
    tune = study.file.tune
    trials = sum(tune.trials for row in rows if tune.covers(row.own_name)) if tune else 0
    least, most = (len(rows) * len(x) + trials for x in (study.first_seeds, study.seeds))
    if plan:
        least, most = len(work), len(work) + len(possible)
    head: dict[str, Any] = {
        key: data[key] for key in ("study", "title", "split", "rows", "settings") if key in data
    }
    seeds = _span(len(study.first_seeds), len(study.seeds), "seed")
    scope = f"{counted(len(rows), 'variant')}, {seeds}, {_span(least, most, 'run')} to do"
    panel = panel_of("", [_line(record) for record in records])
    return Sheet(
        results.title,
        scope,
        [panel],
        notes,
        {**head, "runs_to_do": least, "runs_at_most": most, **needs},
        records,
        results.warnings,
    )


def _span(least: int, most: int, what: str) -> str:
    return f"{least:,} to " * (least < most) + counted(most, what)


def _time(needs: dict[str, Any]) -> str:
    return " to ".join(dict.fromkeys(duration(needs[x]) for x in ("seconds", "seconds_at_most")))


def _line(record: dict[str, Any]) -> dict[str, str]:
    seconds = record["seconds_per_run"]
    return {
        "variant": record["name"],
        "parameters": abbreviated(record["parameters"]),
        "FLOPs": scientific(record["flops"]),
        "trained": f"{record['trained']} of {record['runs']}",
        "one run": "" if seconds is None else duration(seconds),
    }


def _outlook(needs: dict[str, Any], store: Store, is_tuned: bool) -> list[str]:
    gpu = (
        f", {_bytes(needs['gpu_memory_bytes'])} on a GPU for each"
        if needs["gpu_memory_bytes"]
        else ""
    )
    notes = [
        f"Still needed: about {_time(needs)} with {needs['workers']} at a time, "
        f"{_bytes(needs['memory_bytes'])} of memory{gpu}, "
        f"and {_bytes(needs['disk_bytes'])} of disk."
    ]
    if is_tuned:
        notes.append("That counts every trial in full; pruning will save some of it.")
    free = shutil.disk_usage(next(x for x in (store.root, *store.root.parents) if x.exists())).free
    if needs["disk_bytes"] > free:
        notes.append(f"The disk has only {_bytes(free)} free.")
    if needs["memory_bytes"] > (memory := psutil.virtual_memory().total):
        notes.append(f"This machine has only {_bytes(memory)} of memory: use fewer --workers.")
    return notes


def _on_bf16(work: Sequence[MissingRun], probes: dict[str, Measured]) -> list[str]:
    faster = {
        row: x | {"training_seconds": x["training_seconds"] / (x["bf16_gain"] or 1)}
        for row, x in probes.items()
    }
    now, then = (sum(piece.seconds(x[piece.row]) for piece in work) for x in (probes, faster))
    if now <= _WORTH_BF16 * then:
        return []
    return [
        f"With --set train.precision=bf16, this processor would be {now / then:.1f} times as fast. "
        "Those are other runs, so finished ones would be trained again."
    ]


def combine(own: Sheet, included: Sequence[Sheet]) -> Sheet:
    """A study with those that it includes, which run one after another."""
    if not included:
        return own
    parts, data = [*included, own], dict(own.data)
    for key, total in (
        ("runs_to_do", sum),
        ("runs_at_most", sum),
        ("seconds", sum),
        ("seconds_at_most", sum),
        ("disk_bytes", sum),
        ("memory_bytes", max),
    ):
        values = [part.data[key] for part in parts]
        data[key] = None if None in values else total(values)
    data["included"] = [part.data for part in included]
    panels = [replace(part.panels[0], title=part.title) for part in parts]
    notes = [own.notes[-1]]
    if data["seconds"]:
        notes.insert(
            0,
            f"Still needed: about {_time(data)}, {_bytes(data['memory_bytes'])} of "
            f"memory and {_bytes(data['disk_bytes'])} of disk.",
        )
    runs = _span(data["runs_to_do"], data["runs_at_most"], "run")
    scope = f"{len(included)} studies included, {runs} to do"
    return replace(own, scope=scope, panels=panels, notes=notes, data=data)
