"""A line per row: through training, and over sentence length."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ablations.analysis.table import Row, Table
from ablations.report.panels import judged_columns
from ablations.report.plots import canvas as style
from ablations.report.plots.canvas import Plot, canvas, label, legend_below, plain_log_ticks

LINES: tuple[dict[str, Any], ...] = (
    {"color": style.BLACK, "marker": "o", "linestyle": "-"},
    {"color": style.BLUE, "marker": "s", "linestyle": "--"},
    {"color": style.VERMILION, "marker": "^", "linestyle": "-."},
    {"color": style.GREEN, "marker": "D", "linestyle": ":"},
    {"color": style.ORANGE, "marker": "v", "linestyle": (0, (6, 2))},
    {"color": style.PURPLE, "marker": "X", "linestyle": (0, (3, 1, 1, 1, 1, 1))},
)
THIN: dict[str, Any] = {"linewidth": 1.2, "markersize": 3.5}
KNOWN_CURVES = {
    "valid_loss": "validation loss",
    "train_loss": "training loss",
    "gradient_norm": "gradient norm",
    "logit_variance": "logit variance",
    "attention_entropy": "attention entropy",
}
NOT_CURVES = ("step", "epoch", "lr")
MOST_CURVES = 8
MOST_POINTS = 300
LOG_AXIS_RATIO = 30

Series = Mapping[float, float]
"""Step -> value."""


@dataclass
class Histories:
    """One row's runs on one key."""

    finished: list[Series] = field(default_factory=list)
    diverged: list[Series] = field(default_factory=list)


def curve_plots(table: Table) -> Iterator[Plot]:
    rows = [row for row in table.rows if row.twin is None]
    histories = [_histories(row) for row in rows]
    found = dict.fromkeys(key for row in histories for key in row)
    keys = [key for key in {**KNOWN_CURVES, **found} if key in found and key not in NOT_CURVES]
    for key in keys[:MOST_CURVES]:
        name = label(KNOWN_CURVES.get(key, key))
        for group in _groups([i for i, row in enumerate(histories) if key in row]):
            figure, axes = _canvas([rows[i].name for i in group])
            _curves(axes, [histories[i][key] for i in group])
            axes.set(title=name, xlabel="step")
            yield Plot("curves", key, f"{name} through training", figure)


def length_plots(table: Table) -> Iterator[Plot]:
    bins = table.length_bins
    if len(bins) < 2:
        return
    for column in judged_columns(table):
        name = label(column.metric.label)
        rows = [
            row
            for row in table.rows
            if column.name in row.by_length
            and row.twin is None
            and row.scores[column.name].comparable
        ]
        for group in _groups(range(len(rows))):
            names = [rows[i].name + " †" * rows[i].scores[column.name].survivors for i in group]
            figure, axes = _canvas(names)
            for i, line in zip(group, LINES, strict=False):
                axes.plot(np.array(rows[i].by_length[column.name], dtype=float), **line, **THIN)
            axes.set_xticks(range(len(bins)), [f"{b.label}\n({b.sentences})" for b in bins])
            axes.set(title=name, xlabel="source words (sentences)")
            yield Plot("length", column.name, f"{name} by sentence length", figure)


def _groups(rows: Sequence[int]) -> Iterator[list[int]]:
    """As many figures as it takes to tell the lines apart, each with the first row."""
    if rows:
        figures = max(1, math.ceil((len(rows) - 1) / (len(LINES) - 1)))
        for others in np.array_split(np.array(rows[1:], dtype=int), figures):
            yield [rows[0], *others.tolist()]


def _canvas(names: Sequence[str]) -> tuple[Figure, Axes]:
    figure, axes = canvas(2.6 + style.LEGEND_LINE * math.ceil(len(names) / 2))
    handles = [Line2D([], [], **line, **THIN) for line in LINES[: len(names)]]
    legend_below(figure, handles, [label(name, 26) for name in names], handlelength=3.2)
    return figure, axes


def _histories(row: Row) -> dict[str, Histories]:
    histories: dict[str, Histories] = defaultdict(Histories)
    for run in row.result.runs:
        if run.status not in ("finished", "diverged"):
            continue
        series: dict[str, dict[float, float]] = defaultdict(dict)
        for place, point in enumerate(run.history()):
            for key, value in point.items():
                if isinstance(value, int | float) and math.isfinite(value):
                    series[key][point.get("step", place)] = value
        for key, values in series.items():
            runs = histories[key].finished if run.status == "finished" else histories[key].diverged
            runs.append(values)
    return histories


def _curves(axes: Axes, rows: Sequence[Histories]) -> None:
    for row, line in zip(rows, LINES, strict=False):
        # A mean over whichever seeds reached a step would jump where one of them stops.
        steps = set.intersection(*map(set, row.finished)) if row.finished else set()
        for seeds in [row.finished] if steps else [[seed] for seed in row.finished]:
            shown = _thinned(sorted(steps or seeds[0]))
            values = np.array([[seed[step] for step in shown] for seed in seeds])
            axes.plot(shown, values.mean(axis=0), markevery=max(1, len(shown) // 8), **line, **THIN)
            low, high = values.min(axis=0), values.max(axis=0)
            axes.fill_between(shown, low, high, color=line["color"], alpha=0.15, linewidth=0)
    low, high = axes.dataLim.intervaly
    if low > 0 and high > LOG_AXIS_RATIO * low:
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis, math.log10(high / low))
    if any(row.finished for row in rows):
        axes.set_ylim(axes.get_ylim())  # a diverged run may leave the figure, but not flatten it
    for row, line in zip(rows, LINES, strict=False):
        for seed in row.diverged:
            shown = _thinned(sorted(seed))
            ending = {"marker": "x", "markevery": [-1], "linewidth": 0.6}
            axes.plot(shown, [seed[step] for step in shown], **{**line, **ending})


def _thinned(steps: list[float]) -> list[float]:
    """Evenly spaced, and always with the last."""
    return steps[:: -math.ceil(len(steps) / MOST_POINTS)][::-1]
