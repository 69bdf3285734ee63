"""A file for each run, such as Lightning's metrics.csv, or a column for each in a W&B chart."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd

from ablations.compare.columns import REPEAT, SEED, STEP, flags, is_figure, table_settings
from ablations.compare.lines import RUN, VARIANT, Lines, numbered, place_of
from ablations.compare.numbers import read_scores
from ablations.compare.options import Layout
from ablations.compare.statuses import is_status_column
from ablations.compare.table_files import chart_columns, joined, read_table
from ablations.compare.variants import LAST_VALUE
from lightning_modules.data.readers.records import TypedCell, listed
from lightning_modules.errors import InputError

_END = "_end"
"""The column with the step of a run's last value."""
_NAMES_A_RUN = re.compile(rf"{REPEAT.pattern}|fold|(run[_ ]?)?name")
_SEED_IN_NAME = re.compile(r"(?i)(?<![a-z])(seed|run|rep)[-_= ]?(?P<seed>\d+)")
_NUMBERED_NAME = re.compile(r"(?P<variant>.*?)[-_ ]s?(?P<seed>\d+)")


def read_run_files(
    variants: Mapping[str, Sequence[Path]], layout: Layout, warnings: list[str]
) -> Lines:
    """A file has a run's log, final scores or examples; with a column `seed`, several runs'."""
    frames, steps = [], []
    for variant, paths in variants.items():
        seen: dict[bytes, Path] = {}
        for path in paths:
            frame = read_table(path, layout.columns, warnings)
            content = pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes()
            original = seen.setdefault(content, path)
            if not layout.example:
                steps += (
                    own := [x for x in filter(STEP.fullmatch, frame) if x not in layout.across]
                )
                frame = _last_values(frame, own, layout)
            if original != path and _has_figures(frame, layout):
                raise InputError(
                    f"{path} is identical to {original}, so it is a copy or the seed changes "
                    f"nothing. Give '{variant}' only one of them."
                )
            frames.append(frame.assign(**{VARIANT: variant, RUN: str(path)}))
    layout = replace(layout, by=(*layout.by, VARIANT))
    frame = _checked_ends(joined(frames), layout, warnings)
    return Lines(frame, layout, ", ".join(variants), notes=[LAST_VALUE] if steps else [])


def read_chart(
    chart: pd.DataFrame, title: str, patterns: Sequence[str], layout: Layout, warnings: list[str]
) -> Lines:
    """`patterns` are NAME=GLOB, for the runs' names."""
    if layout.by or layout.across or layout.example:
        raise InputError(
            f"{title} is a chart from W&B, with a column for each run, so --by, --across and "
            "--example do not apply. The runs' names give the variants."
        )
    logs = _chart_logs(chart, title, layout.metrics)
    names = list(dict.fromkeys(name for name, _ in logs))
    if patterns:
        variants = _matched(names, patterns, warnings)
    else:
        variants = _variants_in(names, len(logs), warnings)
    frames = []
    for (name, twin), log in logs.items():
        if name in variants:
            seed = _SEED_IN_NAME.search(name)
            labels = {
                VARIANT: variants[name],
                RUN: f"{name} ({twin + 1})" if twin else name,
                "seed": str(int(seed["seed"])) if seed and seed[1].lower() == "seed" else "",
            }
            frames.append(_last_values(log, ["step"], layout).assign(**labels))
    layout = replace(layout, by=(VARIANT,))
    frame = _checked_ends(joined(frames), layout, warnings)
    members = (f"{x}: {listed(list(runs), 3)}" for x, runs in frame.groupby(VARIANT)[RUN])
    return Lines(frame, layout, title, notes=[LAST_VALUE, f"Runs of {'; of '.join(members)}."])


def _chart_logs(
    chart: pd.DataFrame, title: str, metrics: Sequence[str]
) -> dict[tuple[str, int], pd.DataFrame]:
    """By a run's name, and how many runs of that name come before it."""
    header = list(chart.columns)
    x_axis = next((n for n, name in enumerate(header) if name and " - " not in name), None)
    if x_axis is None:
        raise InputError(f"{title} has no column for the chart's x axis, such as 'Step'.")
    empty = chart.iloc[:, [x_axis]].set_axis(["step"], axis=1).assign(**dict.fromkeys(metrics, ""))
    logs: dict[tuple[str, int], pd.DataFrame] = defaultdict(empty.copy)
    for metric in metrics:
        for n in chart_columns(metric, header):
            heading, twin = header[n], header[:n].count(header[n])
            lowest = [k for k, x in enumerate(header) if x == f"{heading}__MIN"][twin : twin + 1]
            values = [read_scores(chart.iloc[:, [k]], header[k]) for k in (n, *lowest)]
            if not np.array_equal(values[0], values[-1], equal_nan=True):
                raise InputError(
                    f"{title}: '{heading}' differs from its __MIN, so it is a mean over runs or "
                    "steps. Export the chart without grouping or smoothing."
                )
            logs[heading.removesuffix(f" - {metric}"), twin][metric] = chart.iloc[:, n]
    return logs


def _variants_in(names: Sequence[str], runs: int, warnings: list[str]) -> dict[str, str]:
    """Each run's name without its seed. The 8 in `rank-8` is none, so a bare number must count."""
    variants = {x: re.sub(r"([-_ ,/]){2,}", r"\1", _SEED_IN_NAME.sub("", x)) for x in names}
    variants = {name: variant.strip("-_ ,/") for name, variant in variants.items()}
    if all(variants.values()) and len(set(variants.values())) < runs:
        return variants
    found = {name: x for name in names if (x := _NUMBERED_NAME.fullmatch(name))}
    seeds = defaultdict(set)
    for match in found.values():
        seeds[match["variant"]].add(int(match["seed"]))
    counting = [set(range(n, n + len(names) // max(len(seeds), 1))) for n in (0, 1, 42)]
    if len(found) == len(names) >= 3 * len(seeds) > 3 and all(
        x in counting for x in seeds.values()
    ):
        warnings.append(f"The numbers in {listed(names, 3)} are read as seeds.")
        return {name: match["variant"] for name, match in found.items()}
    raise InputError(
        f"The names of the chart's runs ({listed(names, 4)}) do not say which are seeds of one "
        "variant. After the file, give each variant a pattern for its runs' names, as in "
        "'base=base-*' 'mine=lora-*'. A variant may have several."
    )


def _matched(names: Sequence[str], patterns: Sequence[str], warnings: list[str]) -> dict[str, str]:
    variants: dict[str, str] = {}
    for argument in patterns:
        variant, _, pattern = argument.partition("=")
        if not (found := [x for x in names if x == pattern or fnmatchcase(x, pattern)]):
            raise InputError(f"{argument}: no run's name matches. There are: {listed(names)}.")
        for name in found:
            if variants.setdefault(name, variant) != variant:
                raise InputError(f"The run {name} matches both '{variants[name]}' and '{variant}'.")
    if others := [name for name in names if name not in variants]:
        warnings.append(f"Left out runs that match no pattern: {listed(others)}.")
    return variants


def _has_figures(frame: pd.DataFrame, layout: Layout) -> bool:
    """Runs that diverged or logged nothing may well be alike."""
    return any(np.isfinite(read_scores(frame, name)).any() for name in layout.metrics)


def _last_values(log: pd.DataFrame, steps: Sequence[str], layout: Layout) -> pd.DataFrame:
    """A line for each run. A column of words, such as `split`, keeps lines apart too."""
    scores = {name: read_scores(log, name) for name in layout.metrics}
    is_scored = ~np.isnan(list(scores.values())).all(axis=0)
    scored = np.flatnonzero(is_scored) if is_scored.any() else np.arange(len(log))[-1:]
    words = [x for x in log if not is_status_column(x) and not all(map(is_figure, set(log[x])))]
    apart = table_settings(log.iloc[scored][words].to_dict("records"), layout.metrics)
    labels = [x for x in log if SEED.search(x) or _NAMES_A_RUN.fullmatch(x)]
    keys = [*layout.by, *layout.across, *layout.pool, *labels, *apart]
    keys = [x for x in dict.fromkeys(keys) if x in log and x not in (*layout.metrics, *steps)]
    if not steps and keys:
        return log
    if not keys and not numbered(log.iloc[scored], steps).any():
        for name, values in scores.items():
            if len(lines := np.flatnonzero(~np.isnan(values))) > 1:
                raise InputError(
                    f"{place_of(log, lines[1])}: the file has several values of {name}. It needs "
                    "a column 'step' that tells them apart if they are one run's, 'seed' if they "
                    "are several runs', or --example if they are examples."
                )
    # Steps may start again with each epoch, so the epoch sorts first.
    steps = sorted(steps, key=lambda name: "epoch" in name.lower())
    progress = [np.nan_to_num(read_scores(log, x), nan=-1) for x in steps] or [np.zeros(len(log))]
    order = scored[np.lexsort([x[scored] for x in progress])]
    run, last = numbered(log, keys), {}
    for n in np.unique(run[order]):
        lines = order[run[order] == n]
        own = log[run == n].iloc[-1]
        cells = {x: own[x] for x in log if x in keys or is_status_column(x)}
        for name, values in scores.items():
            logged = [x for x in values[lines] if not np.isnan(x)]
            cells[name] = TypedCell(logged[-1]) if logged else ""
        is_finite = all(np.isfinite(float(cells[name] or "nan")) for name in scores)
        last[lines[-1]] = cells | {_END: f"{progress[0][lines[-1]]:.15g}" if is_finite else ""}
    return pd.DataFrame(list(last.values()), log.index[list(last)], dtype=object)


def _checked_ends(frame: pd.DataFrame, layout: Layout, warnings: list[str]) -> pd.DataFrame:
    """A log has no status. Where most of a variant's runs go on to one step, the rest were cut."""
    if _END not in frame or "step" in layout.pool:
        return frame
    for _, runs in frame[frame[_END] != ""].groupby([*layout.by, *layout.across], sort=False):
        ends = runs[_END].astype(float).to_numpy()
        if not (is_short := ends < ends.max()).any():
            continue
        said = f"{runs[RUN].iloc[ends.argmin()]} ends at step {ends.min():.15g}"
        others = f"'{runs[VARIANT].iloc[0]}' at {ends.max():.15g}"
        if is_short.mean() < 0.5 and not any(map(is_status_column, frame)):
            raise InputError(
                f"{said}, but most runs of {others}. Leave it out if it did not finish, or add "
                f"{flags('--pool', ['step'])} if it stopped early on purpose."
            )
        warnings.append(f"{said}, and another run of {others}. Check that it finished.")
    return frame
