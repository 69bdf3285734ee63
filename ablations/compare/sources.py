"""Chooses the reader for what `compare` is given."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ablations.compare.lines import VARIANT, Lines
from ablations.compare.lm_eval import is_lm_eval, read_lm_eval
from ablations.compare.options import Layout
from ablations.compare.patterns import find_files, refuse_shared_files
from ablations.compare.run_files import read_chart, read_run_files
from ablations.compare.table_files import frame_table, is_chart, joined, read_table
from lightning_modules.errors import InputError


def read_sources(sources: Sequence[str], layout: Layout, warnings: list[str]) -> Lines:
    """Each is a table, or NAME=GLOB. After a chart, the patterns are for the names of its runs."""
    named = [x for x in sources if "=" in x and not os.path.isfile(x)]  # noqa: PTH113
    paths = [Path(x) for x in sources if x not in named]
    if not paths:
        variants = find_files(named, with_folders=True)
        refuse_shared_files([], variants)
        found = [path for own in variants.values() for path in own]
        if any(map(is_lm_eval, found)):
            return read_lm_eval(variants, layout, warnings)
        if folders := [path for path in found if path.is_dir()]:
            raise InputError(
                f"{folders[0]} is a folder with no results of lm-evaluation-harness. For a file "
                f"for each run, give their pattern, as in 'base={folders[0]}/*/metrics.csv'."
            )
        if VARIANT in layout.columns:
            raise InputError(f"With NAME=GLOB, NAME is the {VARIANT}. Rename that column.")
        return read_run_files(variants, layout, warnings)

    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("A file is given twice, which would count its runs twice.")
    if folders := [path for path in paths if path.exists() and is_lm_eval(path)]:
        raise InputError(f"Give each evaluation its variant's name, as in base={folders[0]}.")
    frames = [read_table(path, [*layout.columns, *layout.pool], warnings) for path in paths]
    title = ", ".join(path.name for path in paths)
    if any(is_chart(list(frame.columns), layout.metrics) for frame in frames):
        if len(frames) > 1:
            raise InputError("Give one chart from W&B at a time, with all the runs in it.")
        return read_chart(frames[0], title, named, layout, warnings)
    if named:
        raise InputError(f"{named[0]} is not a file. Give either tables or NAME=GLOB, not both.")
    return _table_lines(joined(frames), layout, title)


def read_frame(frame: Any, layout: Layout) -> Lines:
    return _table_lines(frame_table(frame, [*layout.columns, *layout.pool]), layout, "DataFrame")


def _table_lines(frame: pd.DataFrame, layout: Layout, title: str) -> Lines:
    """Without `by`, a line is an example or a setting, and each of `metrics` a variant's column."""
    if layout.by:
        return Lines(frame, layout, f"{title}, by {', '.join(layout.by)}")
    if len(layout.metrics) < 2 or not (layout.example or layout.across):
        raise InputError(
            f"{title}: add --by with the column that names each line's variant. If each run has "
            "a file of its own, name their variants, as in 'base=logs/base/*/metrics.csv'."
        )
    places = frame.index.levels[0]
    parts = [
        frame[[x for x in frame if x not in layout.metrics]]
        .assign(**{VARIANT: name, "value": frame[name]})
        .set_axis(frame.index.set_levels([f"{name} in {x}" for x in places], level=0))
        for name in layout.metrics
    ]
    return Lines(joined(parts), replace(layout, by=(VARIANT,), metrics=("value",)), title)
