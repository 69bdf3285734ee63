"""Turns a reader's lines into a study's results."""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pandas as pd

from ablations.compare.columns import REPLICATE, SEED, STEP, clocks, table_settings, value_of
from ablations.compare.data_sets import goals_in_table, separating_columns
from ablations.compare.examples import gather_runs, mean_of, refuse_unnamed_examples
from ablations.compare.lines import RUN, Lines, numbered
from ablations.compare.numbers import read_scores
from ablations.compare.options import Judging, Layout
from ablations.compare.results import with_runs
from ablations.compare.statuses import column_statuses, is_status_column
from ablations.compare.stray_lines import without_stray_lines
from ablations.compare.variants import ListedRun, name_of
from ablations.records.results import Counts, RunResult, Status, StudyResults
from lightning_modules.data.readers.records import TypedCell
from lightning_modules.errors import InputError

_Statuses = Mapping[str, Mapping[str, Status | None]]
"""For each column that tells how runs ended, the meaning of each of its cells."""


class RunLine(NamedTuple):
    place: str
    cells: dict[str, str]


def results_of(lines: Lines, judging: Judging, warnings: list[str]) -> StudyResults:
    layout = lines.layout
    frame = without_stray_lines(_emptied(lines.frame, layout), layout, warnings)
    scores = {name: read_scores(frame, name) for name in layout.metrics}
    goals = {**goals_in_table(frame, layout, warnings), **lines.goals}
    study = judging.empty_study(lines.title, layout.metrics, goals)
    counts: Sequence[dict[str, Counts]] = [{}] * len(frame)
    if layout.example:
        frame, scores, counts = gather_runs(frame, scores, layout)
        metrics = [replace(metric, from_counts=mean_of) for metric in study.metrics]
        study = replace(study, metrics=metrics, examples="examples")
    else:
        refuse_unnamed_examples(frame, layout)
    runs = _listed_runs(frame, scores, counts, layout, warnings)
    study = replace(study, notes=lines.notes, warnings=warnings)
    return with_runs(study, runs, layout, judging.base, lines.are_benchmarks)


def _emptied(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Without what pandas puts in an empty cell. As a score, NaN means more than that."""
    frame = frame.copy()
    for name in frame.columns.difference(layout.metrics):
        missing = ["nan", "NaN", "<NA>", *(["None"] if is_status_column(name) else [])]
        if frame[name].isin(missing).any():
            cells = ["" if isinstance(x, TypedCell) and x in missing else x for x in frame[name]]
            frame[name] = pd.Series(cells, frame.index, dtype=object)
    return frame


def _listed_runs(
    frame: pd.DataFrame,
    scores: Mapping[str, Counts],
    counts: Sequence[dict[str, Counts]],
    layout: Layout,
    warnings: list[str],
) -> list[ListedRun]:
    columns = list(frame.columns)
    lines = [
        RunLine(f"{source}{number}", dict(zip(columns, cells, strict=True)))
        for (source, number), cells in zip(frame.index, frame.to_numpy(), strict=True)
    ]
    others = [key for key in columns if key not in layout.columns]
    settings = table_settings([line.cells for line in lines], layout.columns)
    settings += [x for x in layout.pool if x in others] + separating_columns(frame, scores, layout)
    steps = list(filter(STEP.fullmatch, columns))
    statuses = {x: column_statuses(x, set(frame[x])) for x in filter(is_status_column, others)}
    seed_columns = [key for key in columns if SEED.search(key) and key not in scores]
    seeds = [_seed(line, seed_columns) for line in lines]
    across, variants = (
        _spelled_alike(lines, keys, _identities(lines, other_keys, seeds), warnings)
        for keys, other_keys in ((layout.across, layout.by), (layout.by, layout.across))
    )
    values = np.column_stack(list(scores.values())).tolist()
    numbers = _model_numbers(frame, layout, seeds)
    runs = []
    for n, line in enumerate(lines):
        result = _result(line, dict(zip(scores, values[n], strict=True)), numbers[n], statuses)
        run = ListedRun(
            replace(result, counts=counts[n].copy) if counts[n] else result,
            variants[n],
            seeds[n],
            settings={key: line.cells[key] for key in settings},
            clocks=clocks(line.cells),
            progress={key: line.cells[key] for key in steps},
            column=name_of(layout.across, across[n]),
        )
        runs.append(run)
    return runs


def _model_numbers(
    frame: pd.DataFrame, layout: Layout, seeds: Sequence[Sequence[object] | None]
) -> list[int | None]:
    """Each line's seed, by which the Average knows one trained model in all its columns.

    Where it takes something else to tell the models apart, such as a `run`, they are counted off.
    """
    numbers = [_whole_number(seed or ()) for seed in seeds]
    labels = [x for x in frame if SEED.search(x) or REPLICATE.fullmatch(x) or x == RUN]
    keys = [*layout.by, *(x for x in labels if x not in layout.columns)]
    named = frame[[*layout.by, *layout.across]].assign(_number=numbers)
    if not layout.across or keys == list(layout.by) or not named.duplicated().any():
        return numbers
    model = pd.Series(numbered(frame, keys))
    if not model.duplicated().any():
        return numbers
    return list(map(int, model.groupby(numbered(frame, layout.by)).rank(method="dense")))


def _identities(
    lines: Sequence[RunLine], keys: Sequence[str], seeds: Sequence[object]
) -> Sequence[object]:
    """What tells apart the lines of one variant, or of one setting."""
    if not keys:
        return seeds
    return [(seed, *map(line.cells.get, keys)) for line, seed in zip(lines, seeds, strict=True)]


def _seed(line: RunLine, columns: Sequence[str]) -> tuple[object, ...] | None:
    seed = tuple(value_of(line.cells[key]) for key in columns)
    return seed if _whole_number(seed) is not None else None


def _whole_number(values: Sequence[object]) -> int | None:
    return next((int(x) for x in values if isinstance(x, Decimal) and x == int(x)), None)


def _result(
    line: RunLine,
    scores: Mapping[str, float],
    seed: int | None,
    known: _Statuses,
) -> RunResult:
    found = {name: x for name, x in scores.items() if not math.isnan(x)}
    broken = [name for name, x in found.items() if not math.isfinite(x)]
    status, error = _status(line, known, is_scored=len(found) > len(broken))
    # In a DataFrame, NaN is also what a run that never got to its score has.
    if broken and (status == "finished" or not isinstance(line.cells[broken[0]], TypedCell)):
        status, error = "diverged", f"{broken[0]} is not finite."
    elif status == "finished" and not found:
        status, error = "failed", f"It has no {' or '.join(scores)}."
    metrics = found if status == "finished" else {}
    name = line.cells.get(RUN, line.place)
    return RunResult(name, seed, status, metrics=metrics, error=error)


def _status(line: RunLine, known: _Statuses, is_scored: bool) -> tuple[Status, str | None]:
    """With the cause, for a run that failed."""
    said = {key: known[key][line.cells[key]] for key in known}
    for key, status in said.items():
        if status in ("failed", "diverged"):
            return status, f"Its {key} is {line.cells[key]}."
        if status in ("running", "pending"):
            return status, None
    for key, status in said.items():
        if status is None and is_scored and (line.cells[key] or "finished" not in said.values()):
            cell = f"'{line.cells[key]}'" if line.cells[key] else "empty"
            raise InputError(
                f"{line.place}: {key} is {cell}, which does not say whether the run finished. "
                "Write 'finished' there if its score should count, or 'failed' if not. "
                f"If {key} is about something else, rename the column."
            )
    return "finished", None


def _spelled_alike(
    lines: Sequence[RunLine], by: Sequence[str], seeds: Sequence[object], warnings: list[str]
) -> list[tuple[str, ...]]:
    """Each line's variant or setting, in its most common spelling."""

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
                "them alike if they are the same, or give one of them a clearly different name."
            )
        warnings.append(f"{one} is read as {other}.")
    return [usual[tuple(map(loosely, spelling))] for spelling in written]
