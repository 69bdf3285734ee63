"""A table with a line for each example, gathered into runs whose examples are paired by id."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ablations.compare.columns import REPEAT, SEED, flags
from ablations.compare.lines import RUN, numbered, place_of
from ablations.compare.options import Layout
from ablations.records.results import GROUPS, Counts
from lightning_modules.errors import InputError

_LABEL = re.compile(r"(?i)(label|target|gold|y_true)|(doc|target)_hash")
_EXAMPLE = re.compile(
    r"(?i)(example|item|question|doc(ument)?|sample|sentence|problem|instance|query|image|q)"
    r"([_ ]?(id|idx|index|no))?|u?id|idx|index"
)
_MOST_SEEDS = 50
"""A column such as `id` with more values than this, each on several lines, numbers examples."""


def mean_of(sums: Counts) -> Counts:
    return sums[..., 0] / sums[..., 1]


def refuse_unnamed_examples(frame: pd.DataFrame, layout: Layout) -> None:
    """Each example would pass for a seed."""
    for name in filter(_EXAMPLE.fullmatch, frame.columns):
        if name not in layout.columns and _MOST_SEEDS < frame[name].nunique() <= len(frame) / 2:
            raise InputError(
                f"{place_of(frame)}: each line seems to be an example, and not a run. Add "
                f"{flags('--example', [name])} if so, or {flags('--pool', [name])} if it is a run."
            )


def gather_runs(
    frame: pd.DataFrame, scores: Mapping[str, Counts], layout: Layout
) -> tuple[pd.DataFrame, dict[str, Counts], list[dict[str, Counts]]]:
    """A line for each run, with the cells that all its lines share; its means; and its counts."""
    others = [name for name in frame if name not in layout.columns or name in layout.pool]
    repeats = [
        x for x in others if SEED.search(x) or REPEAT.fullmatch(x) or x == RUN or x in layout.pool
    ]
    run = numbered(frame, [*layout.by, *layout.across, *repeats])
    varying = [x for x in others if x not in repeats and _deviates(frame, x, run).any()]
    group = layout.group or next((x for x in varying if x.lower() == GROUPS), None)
    # Examples are often numbered from 0 within each group.
    ids = [*filter(None, [group]), *layout.example]
    example = numbered(frame, [*layout.across, *ids], sort=True)
    _refuse_repeats(frame, ids, varying, run * len(frame) + example)
    for name in filter(_LABEL.fullmatch, varying):
        if (differs := _deviates(frame, name, example)).any():
            at = differs.argmax()
            raise InputError(
                f"{place_of(frame, at)}: {_describe(frame, ids, at)} has another {name} than at "
                f"{place_of(frame, (example == example[at]).argmax())}, so the two are not the "
                "same example and cannot be paired."
            )

    setting = numbered(frame, layout.across)
    by_run = np.split(np.lexsort((example, run)), np.cumsum(np.bincount(run))[:-1])
    means = {name: np.full(len(by_run), np.nan) for name in scores}
    counts: list[dict[str, Counts]] = [{} for _ in by_run]
    for name, values in scores.items():
        first: dict[int, NDArray[np.intp]] = {}
        for n, lines in enumerate(by_run):
            if len(scored := lines[~np.isnan(values[lines])]):
                means[name][n] = values[scored].mean()
                counts[n][name] = np.column_stack([values[scored], np.ones(len(scored))])
                paired = first.setdefault(setting[scored[0]], scored)
                _refuse_unpaired(frame, layout, ids, example, name, paired, scored)
        for n, own in enumerate(counts):
            if group and name in own:
                own[GROUPS] = _groups(frame, group, first[setting[by_run[n][0]]])
    shared = frame.drop(columns=[*varying, *ids], errors="ignore").assign(
        **{name: frame[name] for name in (*layout.by, *layout.across)}
    )
    return shared.iloc[[lines.min() for lines in by_run]], means, counts


def _deviates(frame: pd.DataFrame, column: str, kind: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether each line's cell differs from that of the first line of its kind."""
    cells = frame[column].to_numpy()
    return np.asarray(cells != cells[np.unique(kind, return_index=True)[1][kind]])


def _describe(frame: pd.DataFrame, columns: Sequence[str], position: object) -> str:
    return ", ".join(f"{name} '{frame[name].iloc[position]}'" for name in columns)


def _groups(frame: pd.DataFrame, column: str, lines: NDArray[np.intp]) -> Counts:
    codes, names = pd.factorize(frame[column].to_numpy()[lines])
    if len(names) == 1:
        raise InputError(
            f"{place_of(frame, lines[0])}: all of this run's examples have one {column}, and a "
            "single group cannot be resampled. Leave out --group."
        )
    return np.asarray(codes[:, None], dtype=np.float64)


def _refuse_repeats(
    frame: pd.DataFrame, ids: Sequence[str], varying: Sequence[str], pair: NDArray[np.intp]
) -> None:
    if not (repeated := pd.Index(pair).duplicated()).any():
        return
    at = repeated.argmax()
    earlier = (pair == pair[at]).argmax()
    apart = [x for x in varying if frame[x].iloc[at] != frame[x].iloc[earlier]][:1]
    raise InputError(
        f"{place_of(frame, at)}: this run has {_describe(frame, ids, at)} already, at "
        f"{place_of(frame, earlier)}. "
        + (
            f"If {apart[0]} tells them apart, name it with --group, --across or --by."
            if apart
            else "Keep one line for each example, or add a column 'seed' if they are two runs."
        )
    )


def _refuse_unpaired(
    frame: pd.DataFrame,
    layout: Layout,
    ids: Sequence[str],
    example: NDArray[np.intp],
    metric: str,
    *runs: NDArray[np.intp],
) -> None:
    """Leaving out the examples that a run lacks would flatter it: they are often the hard ones."""
    for whole, partial in (runs, runs[::-1]):
        if len(lacking := whole[~np.isin(example[whole], example[partial])]):
            raise InputError(
                f"The run of '{', '.join(frame[list(layout.by)].iloc[partial[0]])}' at "
                f"{place_of(frame, partial.min())} has no {metric} for {len(lacking):,} of another "
                f"run's {len(whole):,} examples, such as {_describe(frame, ids, lacking[0])} at "
                f"{place_of(frame, lacking[0])}. All runs must be scored on the same examples."
            )
