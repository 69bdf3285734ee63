"""Quality against what it cost."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from ablations.analysis.table import JudgedColumn, Table
from ablations.report.columns import judged_columns
from ablations.report.plots.canvas import (
    BLACK,
    LEGEND_LINE,
    Plot,
    canvas,
    label,
    legend_below,
    plain_log_ticks,
)
from ablations.report.plots.forest import MARKS
from ablations.report.plots.labels import row_labels

BASELINE_MARK: dict[str, Any] = {"marker": "D", "color": BLACK}
PLAIN_MARK = MARKS["inconclusive"]
LOG_AXIS_RATIO = 10
AXES_POINTS = (290, 160)
"""About the size of the axes, to keep the numbers from covering each other."""
NUMBER_OFFSETS = np.array([(8, 4), (-8, 4), (8, -5), (-8, -5), (18, 0), (-18, 0), (0, 11)])
NUMBER_ROOM = 9


def cost_plots(table: Table) -> Iterator[Plot]:
    for name, costs in _costs(table):
        for column in judged_columns(table):
            if not column.metric.cost:
                yield from _scatter(table, column, name, costs)


def _costs(table: Table) -> Iterator[tuple[str, list[float | None]]]:
    """One cost that is counted, and one that is measured."""
    if any(row.result.flops for row in table.rows):
        yield "training FLOPs", [row.result.flops for row in table.rows]
    else:
        yield "parameters", [row.result.parameters for row in table.rows]
    measured = [c for c in table.columns if c.metric.cost and c.metric.goal == "min"]
    for column in measured[:1]:
        yield label(column.metric.label), [row.scores[column.name].mean for row in table.rows]


def _scatter(
    table: Table, column: JudgedColumn, cost_name: str, costs: Sequence[float | None]
) -> Iterator[Plot]:
    points = [
        (row, cost, score.mean, score.sd or 0.0)
        for row, cost in zip(table.rows, costs, strict=True)
        if cost
        and (score := row.scores[column.name]).mean is not None
        and score.comparable
        and not (score.survivors or row.twin)
    ]
    if len(points) < 2:
        return
    figure, axes = canvas(2.9 + LEGEND_LINE * math.ceil(len(points) / 2))
    for row, cost, mean, sd in points:
        # A verdict against another variant would mislead beside the baseline's point.
        verdict = None if row.result.against else row.scores[column.name].verdict
        mark = BASELINE_MARK if row is table.rows[0] else MARKS.get(verdict or "", PLAIN_MARK)
        axes.errorbar(cost, mean, sd, markersize=4, linewidth=0.8, **mark)
    low, high = axes.dataLim.intervalx
    if low > 0 and high > LOG_AXIS_RATIO * low:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, math.log10(high / low))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:.4g}".replace("e+", "e")))
    axes.margins(0.08)
    _number(axes, [(cost, mean) for _, cost, mean, _ in points])
    short = row_labels(table)
    names = [f"{i}: {short[row.name]}" for i, (row, *_) in enumerate(points, 1)]
    blanks = [Line2D([], [], linestyle="none") for _ in names]
    legend_below(figure, blanks, names, handlelength=0, handletextpad=0)
    name = label(column.metric.label)
    axes.set(title=f"{name}, mean ± sd", xlabel=cost_name)
    yield Plot("cost", f"{column.name}-{cost_name}", f"{name} against {cost_name}", figure)


def _number(axes: Axes, points: Sequence[tuple[float, float]]) -> None:
    """Puts each point's number on the first side where there is room."""
    axes.autoscale_view()
    places = (axes.transScale + axes.transLimits).transform(points) * AXES_POINTS
    taken = list(places)
    for number, (point, place) in enumerate(zip(points, places, strict=True), 1):
        others = np.delete(taken, number - 1, axis=0)
        room = np.abs((place + NUMBER_OFFSETS)[:, None] - others).max(axis=2).min(axis=1)
        x, y = NUMBER_OFFSETS[np.minimum(room, NUMBER_ROOM).argmax()]
        taken.append(place + np.array((x, y)))
        axes.annotate(
            str(number), point, (x, y), textcoords="offset points", ha="center", va="center"
        )
