"""A table with a line for each run, grouped into variants by some of its columns."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import pairwise

from ablations.compare.columns import SEED, STEP, clocks, table_settings, value_of
from ablations.compare.numbers import read_scores
from ablations.compare.statuses import column_statuses, is_status_column
from ablations.compare.table_files import RunLine
from ablations.compare.variants import ListedRun, group_runs
from ablations.records.results import Metric, RunResult, Status, StudyResults
from lightning_modules.data.readers.records import TypedCell, listed
from lightning_modules.errors import InputError

_SUMMARY = re.compile(r"(?i)(grand |sub)?total:?|sum|mean|average|avg|median|std|sd|stdev|min|max")

_Statuses = Mapping[str, Mapping[str, Status | None]]
"""For each column that tells how runs ended, the meaning of each of its cells."""


def read_runs(
    name: str,
    lines: Sequence[RunLine],
    by: Sequence[str],
    metrics: Sequence[Metric],
    pooled: Sequence[str] = (),
) -> StudyResults:
    columns = list(dict.fromkeys(key for line in lines for key in line.cells))
    names = [metric.name for metric in metrics]
    seed_columns = [key for key in columns if SEED.search(key) and key not in names]
    lines, warnings = _lines_that_are_runs(lines, by, seed_columns)
    settings = [*table_settings([line.cells for line in lines], [*by, *names]), *pooled]
    statuses = {
        key: column_statuses(key, {_text(line, key) for line in lines if key in line.cells})
        for key in columns
        if is_status_column(key) and key not in (*by, *names)
    }
    seeds = [_seed(line, seed_columns) for line in lines]
    variants = _variants(lines, by, seeds, warnings)
    scores = zip(*(read_scores(lines, key) for key in names), strict=True)
    runs = [
        ListedRun(
            _result(line, dict(zip(names, own_scores, strict=True)), seed, statuses),
            variant,
            seed,
            settings={key: _text(line, key) for key in settings},
            clocks=clocks(line.cells),
            progress={key: cell for key, cell in line.cells.items() if STEP.fullmatch(key)},
        )
        for line, variant, seed, own_scores in zip(lines, variants, seeds, scores, strict=True)
    ]
    rows, repeats = group_runs(runs, by, pooled)
    title = f"{name}, by {', '.join(by)}"
    return StudyResults(name, None, metrics, rows, title, warnings=[*warnings, *repeats])


def _text(line: RunLine, column: str) -> str:
    """Empty also for what pandas puts in an empty cell."""
    cell = line.cells.get(column, "")
    missing = ("nan", "NaN", "<NA>", *(["None"] if is_status_column(column) else []))
    return "" if isinstance(cell, TypedCell) and cell in missing else str(cell)


def _seed(line: RunLine, columns: Sequence[str]) -> tuple[object, ...] | None:
    seed = tuple(value_of(_text(line, key)) for key in columns)
    return seed if _whole_number(seed) is not None else None


def _whole_number(values: Sequence[object]) -> int | None:
    return next((int(x) for x in values if isinstance(x, Decimal) and x == int(x)), None)


def _result(
    line: RunLine,
    scores: Mapping[str, float | None],
    seed: Sequence[object] | None,
    known: _Statuses,
) -> RunResult:
    found = {name: x for name, x in scores.items() if x is not None}
    broken = [name for name, x in found.items() if not math.isfinite(x)]
    status, error = _status(line, known, is_scored=len(found) > len(broken))
    # In a DataFrame, NaN is also what a run that never got to its score has.
    if broken and (status == "finished" or not isinstance(line.cells[broken[0]], TypedCell)):
        status, error = "diverged", f"{broken[0]} is not finite."
    elif status == "finished" and not found:
        status, error = "failed", f"It has no {' or '.join(scores)}."
    metrics = found if status == "finished" else {}
    return RunResult(line.place, _whole_number(seed or ()), status, metrics=metrics, error=error)


def _status(line: RunLine, known: _Statuses, is_scored: bool) -> tuple[Status, str | None]:
    """With the cause, for a run that failed."""
    said = {key: known[key][_text(line, key)] for key in known if key in line.cells}
    for key, status in said.items():
        if status in ("failed", "diverged"):
            return status, f"Its {key} is {line.cells[key]}."
        if status in ("running", "pending"):
            return status, None
    for key, status in said.items():
        if status is None and is_scored and (_text(line, key) or "finished" not in said.values()):
            cell = f"'{_text(line, key)}'" if _text(line, key) else "empty"
            raise InputError(
                f"{line.place}: {key} is {cell}, which does not say whether the run finished. "
                "Write 'finished' there if its score should count, or 'failed' if not. "
                f"If {key} is about something else, rename the column."
            )
    return "finished", None


def _variants(
    lines: Sequence[RunLine], by: Sequence[str], seeds: Sequence[object], warnings: list[str]
) -> list[tuple[str, ...]]:
    """Each line's variant, in its most common spelling."""

    def loosely(cell: str) -> object:
        if not isinstance(value := value_of(cell), str) or len(cell) <= 2:
            return value
        return unicodedata.normalize("NFKC", cell).casefold().rstrip(".")

    written = [tuple(str(line.cells[key]) for key in by) for line in lines]
    seeds_of: dict[tuple[str, ...], list[object]] = defaultdict(list)
    for spelling, seed in zip(written, seeds, strict=True):
        seeds_of[spelling].append(seed)
    usual: dict[tuple[object, ...], tuple[str, ...]] = {}
    for spelling, count in Counter(written).most_common():
        common = usual.setdefault(tuple(map(loosely, spelling)), spelling)
        if list(map(value_of, common)) == list(map(value_of, spelling)):
            continue
        one, other = (f"'{', '.join(x)}'" for x in (spelling, common))
        # A slip of the keyboard leaves a gap among the variant's seeds, which its run fills.
        is_slip = count == 1 < len(seeds_of[common]) if None in seeds_of[spelling] else True
        if not is_slip or set(seeds_of[spelling]) & set(seeds_of[common]) - {None}:
            raise InputError(
                f"{lines[written.index(spelling)].place}: {one} may or may not be {other}. Spell "
                "them alike if they are one variant, or give one of them a clearly different name."
            )
        warnings.append(f"{one} is read as {other}.")
    return [usual[tuple(map(loosely, spelling))] for spelling in written]


def _lines_that_are_runs(
    lines: Sequence[RunLine], by: Sequence[str], seeds: Sequence[str]
) -> tuple[list[RunLine], list[str]]:
    _refuse_merged_cells(lines, by)
    kept, left_out = [], defaultdict(list)
    uses = Counter(line.cells[by[0]] for line in lines)
    for line in lines:
        labels = [line.cells.get(key, "") for key in seeds]
        if seeds and not any(re.search(r"\d", label) for label in labels):
            labels.append(next(iter(line.cells.values())))
        # Pooling by `mean` is a variant like any other, if it has several runs or no variant has.
        if uses[line.cells[by[0]]] == 1 and len(uses) < len(lines):
            labels.append(line.cells[by[0]])
        if not all(_text(line, key) for key in by):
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
        f"Left out {len(places)} of {len(lines)} lines, which {why}: {listed(places, 3)}."
        for why, places in left_out.items()
    ]


def _refuse_merged_cells(lines: Sequence[RunLine], by: Sequence[str]) -> None:
    """Leaving out the lines without a name would leave each variant its first seed alone."""
    for key in by:
        named = [bool(_text(line, key)) for line in lines]
        if sum(named) > 1 and named[0] and (True, True) not in pairwise(named):
            raise InputError(
                f"{lines[1].place}: {key} is empty, as it is below a merged cell. "
                f"Write each run's {key} on its own line."
            )
