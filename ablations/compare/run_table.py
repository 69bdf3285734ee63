"""A table with a line a run, grouped into rows by some of its columns."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from ablations.compare.metric_names import guess_goal
from ablations.compare.naming import SEED, base_first, row_name, some
from ablations.compare.numbers import read_scores
from ablations.compare.table_files import Exact, Line
from ablations.records.results import Metric, RowResult, RunResult, Status, StudyResults
from lightning_modules.errors import InputError

_STATES: dict[str, Status] = {
    **dict.fromkeys(
        ("failed", "fail", "crashed", "killed", "error", "preempted", "pruned"), "failed"
    ),
    **dict.fromkeys(("running",), "running"),
    **dict.fromkeys(("pending", "scheduled", "queued", "waiting"), "pending"),
    "diverged": "diverged",
}
_NUMBER = re.compile(r"-?((0|[1-9]\d*)(\.0|\.\d*[1-9])?|\d+(\.\d*)?[eE][-+]?\d{1,3}|0\.\d+)")
"""Not 1.10, which may be the version after 1.9."""
_STATE = re.compile(r"(?i)state|status")
_STEP = re.compile(r"(?i)(.*[/_. ])?(epoch|step|iter(ation)?)")
_BOOKKEEPING = re.compile(
    r"(?i)(.*[/_. ])?(name|id|notes?|comments?|user|tags|created|updated|date|time(stamp)?|"
    r"host(name)?|sweep|path|dir)|_.*"
)
_SUMMARY = re.compile(r"(?i)(grand |sub)?total:?|sum|mean|average|avg|median|std|sd|stdev|min|max")


class _Run(NamedTuple):
    line: Line
    result: RunResult
    seed: tuple[object, ...]


def _meaning(text: str) -> object:
    """So that 1e-3 and 0.001 are one value, as are Adam and adam."""
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".") if len(text) > 2 else text


def _is_blank(cell: str) -> bool:
    return not cell or (isinstance(cell, Exact) and cell in ("nan", "<NA>"))


def _run(
    line: Line, scores: Mapping[str, float | None], seeds: Sequence[str], by: Sequence[str]
) -> _Run:
    state = next(
        (x for key, x in line.cells.items() if _STATE.fullmatch(key) and key not in by), ""
    )
    found = {name: x for name, x in scores.items() if x is not None}
    status, error = _STATES.get(state.lower(), "finished"), None
    broken = [name for name, x in found.items() if not math.isfinite(x)]
    # In a DataFrame, NaN is also what a run that never got to its score has.
    if broken and (status == "finished" or not isinstance(line.cells[broken[0]], Exact)):
        status, error = "diverged", f"{broken[0]} is not finite."
    elif status in ("failed", "diverged"):
        error = f"The table has it as {state}."
    elif status == "finished" and not found:
        status, error = "failed", f"It has no {' or '.join(scores)}."
    seed = tuple(_meaning(line.cells.get(key, "")) for key in seeds)
    whole = [int(x) for x in seed if isinstance(x, Decimal) and x == int(x)]
    result = RunResult(
        id=line.place,
        seed=whole[0] if whole else None,
        status=status,
        metrics=found if status == "finished" else {},
        error=error,
    )
    return _Run(line, result, seed if whole else (line.place,))


def _settings(lines: Sequence[Line], used: Sequence[str]) -> list[str]:
    """The other columns whose values recur, as a setting's do and a score's do not."""
    columns = dict.fromkeys(key for line in lines for key in line.cells)
    return [
        key
        for key in columns
        if key and key not in used and not guess_goal(key)
        and not (_STATE.fullmatch(key) or _BOOKKEEPING.fullmatch(key))
        and 2 * len({line.cells.get(key) for line in lines}) <= len(lines)
    ]  # fmt: skip


def _varying(runs: Sequence[_Run], columns: Sequence[str]) -> list[str]:
    lines = [run.line for run in runs if run.result.status == "finished"]
    return [x for x in columns if len({_meaning(line.cells.get(x, "")) for line in lines}) > 1]


def _without_repeats(runs: Sequence[_Run], settings: Sequence[str], name: str) -> list[_Run]:
    """A script run twice is no new seed, nor is each epoch of one run."""
    alike: dict[object, list[_Run]] = defaultdict(list)
    others = [key for key in settings if not _STEP.fullmatch(key)]
    for run in runs:
        alike[run.seed, *(_meaning(run.line.cells.get(key, "")) for key in others)].append(run)
    for repeats in alike.values():
        if steps := _varying(repeats, list(filter(_STEP.fullmatch, repeats[0].line.cells))):
            raise InputError(
                f"{repeats[1].line.place}: '{name}' has one seed at several values of {steps[0]}, "
                f"but each line must be one run. Keep each run's last line, or add --by {steps[0]}."
            )
    return [
        next((run for run in reversed(x) if run.result.status == "finished"), x[-1])
        for x in alike.values()
    ]


def read_runs(
    name: str, lines: Sequence[Line], by: Sequence[str], metrics: Sequence[Metric]
) -> StudyResults:
    """Rows come in the order of their first lines, but one named like a base comes first."""
    columns = list(dict.fromkeys(key for line in lines for key in line.cells))
    names = [metric.name for metric in metrics]
    seeds = [key for key in columns if SEED.search(key) and key not in names]
    kept, warnings = _lines_that_are_runs(lines, by, seeds)
    settings = _settings(kept, [*by, *names, *seeds])
    spellings = [tuple(str(line.cells[key]) for key in by) for line in kept]
    usual: dict[tuple[object, ...], tuple[str, ...]] = {}
    for written, _ in Counter(spellings).most_common():
        usual.setdefault(tuple(map(_meaning, written)), written)
    groups: dict[tuple[str, ...], list[_Run]] = defaultdict(list)
    scored = zip(kept, spellings, *(read_scores(kept, x) for x in names), strict=True)
    for line, written, *scores in scored:
        values = usual[tuple(map(_meaning, written))]
        if values != written:
            warnings.append(f"'{', '.join(written)}' is taken to be '{', '.join(values)}'.")
        groups[values].append(_run(line, dict(zip(names, scores, strict=True)), seeds, by))
    rows = []
    for values in base_first(groups):
        changes = dict(zip(by, values, strict=True))
        runs = _without_repeats(groups[values], settings, row := row_name(changes))
        if repeats := len(groups[values]) - len(runs):
            warnings.append(
                f"'{row}': left out {repeats} of {len(groups[values])} lines, which repeat another "
                "line's seed. The last finished one counts."
            )
        if mixed := _varying(runs, settings):
            warnings.append(
                f"The runs of '{row}' differ in {some(mixed)}, and count as seeds all the same. "
                "If that is a real change, add --by."
            )
        rows.append(RowResult(row, [run.result for run in runs], changes))
    title = f"{name}, by {', '.join(by)}"
    return StudyResults(
        name=name, split=None, metrics=metrics, rows=rows, title=title, warnings=warnings
    )


def _lines_that_are_runs(
    lines: Sequence[Line], by: Sequence[str], seeds: Sequence[str]
) -> tuple[list[Line], list[str]]:
    kept, left_out = [], defaultdict(list)
    uses = Counter(line.cells[by[0]] for line in lines)
    for line in lines:
        first = next(iter(line.cells.values()))
        has_seed = any(re.search(r"\d", line.cells.get(key, "")) for key in seeds)
        labels = [
            *(line.cells.get(key, "") for key in seeds),
            *[first] * (bool(seeds) and not has_seed),
        ]
        # Pooling by `mean` is a row like any other, if it has several runs or no row has.
        if uses[line.cells[by[0]]] == 1 and len(uses) < len(lines):
            labels.append(line.cells[by[0]])
        if any(_is_blank(line.cells[key]) for key in by):
            left_out[f"have no {' or '.join(by)}"].append(line.place)
        elif any(map(_SUMMARY.fullmatch, labels)):
            left_out["sum up other lines"].append(line.place)
        else:
            kept.append(line)
    if not kept:
        raise InputError(
            f"{lines[0].place}: no line from here on has a value for {' and '.join(by)}."
        )
    return kept, [
        f"Left out {len(places)} of {len(lines)} lines, which {why}: {some(places[:3])}"
        + (", …" if len(places) > 3 else ".")
        for why, places in left_out.items()
    ]
