"""The lines of a table that are no runs: those without a name, and those that sum up others."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ablations.compare.columns import DATA_SET, SEED
from ablations.compare.lines import RUN, for_each, place_of
from ablations.compare.options import Layout
from lightning_modules.errors import InputError

_TOTAL = re.compile(r"(?i)((grand |sub)?total|overall|(macro[-_ ]?)?(average|avg))[:.]?")
_SUMMARY = re.compile(rf"{_TOTAL.pattern}|sum|mean|median|std|sd|stdev|min|max")
_DIGIT = re.compile(r"\d")


def without_stray_lines(frame: pd.DataFrame, layout: Layout, warnings: list[str]) -> pd.DataFrame:
    keys = [*layout.by, *layout.across, *layout.example]
    is_named = {key: frame[key].to_numpy() != "" for key in keys}
    for key, named in is_named.items():
        _refuse_merged_cells(frame, key, named, is_outer=key in layout.across)
    unnamed = ~np.logical_and.reduce(list(is_named.values()))
    sums = ~unnamed & _sums_up(frame, layout)
    if (unnamed | sums).all():
        raise InputError(
            f"{place_of(frame)}: no line from here on has a value for {' and '.join(keys)}."
        )
    if layout.group and (loose := (frame[layout.group].to_numpy() == "") & ~unnamed & ~sums).any():
        raise InputError(f"{place_of(frame, loose.argmax())}: {layout.group} is empty.")
    for lines, why in ((unnamed, f"have no {' or '.join(keys)}"), (sums, "sum up other lines")):
        if count := lines.sum():
            places = ", ".join(place_of(frame, n) for n in np.flatnonzero(lines)[:3])
            more = f" and {count - 3:,} more" if count > 3 else ""
            warnings.append(f"Left out {count} of {len(frame)} lines, which {why}: {places}{more}.")
    return frame[~(unnamed | sums)]


def _sums_up(frame: pd.DataFrame, layout: Layout) -> NDArray[np.bool_]:
    sums = np.zeros(len(frame), dtype=bool)
    if seeds := [key for key in frame if SEED.search(key) and key not in layout.metrics]:
        has_seed = np.logical_or.reduce([for_each(frame[key], _DIGIT.search) for key in seeds])
        sums |= ~has_seed & for_each(frame.iloc[:, 0], _SUMMARY.fullmatch)
    # An example may be the word "mean", but not among numbered ones.
    ids = [key for key in layout.example if _DIGIT.search(frame[key].iloc[0])]
    for key in (*seeds, *ids):
        sums |= for_each(frame[key], _SUMMARY.fullmatch)
    for key in layout.across:
        sums |= for_each(frame[key], (_SUMMARY if DATA_SET.fullmatch(key) else _TOTAL).fullmatch)
    # Pooling by `mean` is a variant like any other, if it has several runs or no variant has.
    names = frame[layout.by[0]]
    if RUN not in frame and not (is_alone := ~names.duplicated(keep=False).to_numpy()).all():
        sums |= is_alone & for_each(names, _SUMMARY.fullmatch)
    return sums


def _refuse_merged_cells(
    frame: pd.DataFrame, key: str, named: NDArray[np.bool_], is_outer: bool
) -> None:
    """Leaving out the lines without a name would leave each variant its first seed alone."""
    is_spaced = named.sum() > 1 and not (named[1:] & named[:-1]).any()
    if named[0] and (is_spaced or (is_outer and named.mean() <= 0.5)):
        raise InputError(
            f"{place_of(frame, named.argmin())}: {key} is empty, as it is below a merged cell. "
            f"Write each run's {key} on its own line."
        )
