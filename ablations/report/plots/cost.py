"""Quality against what it cost."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator
from scipy.optimize import isotonic_regression

from ablations.analysis.table import JudgedColumn, Table
from ablations.report.columns import judged_columns
from ablations.report.plots.canvas import (
    LEGEND_LINE,
    SILVER,
    Plot,
    canvas,
    label,
    plain_log_ticks,
)
from ablations.report.plots.forest import BASELINE_MARK, MARKS
from ablations.report.plots.labels import row_labels

PLAIN_MARK = MARKS["inconclusive"]
LOG_AXIS_RATIO = 10
LONGEST_NAME, LINES_IN_AXES = 28, 12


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
    figure, axes = canvas(max(2.9, 1 + LEGEND_LINE * len(points)))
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
        axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:.4g}".replace("e+", "e")))
    axes.margins(0.08)
    short = row_labels(table, LONGEST_NAME)
    _name_points(axes, [(short[row.name], cost, mean) for row, cost, mean, _ in points])
    name = label(column.metric.label)
    axes.set(title=f"{name}, mean ± sd", xlabel=cost_name)
    yield Plot("cost", f"{column.name}-{cost_name}", f"{name} against {cost_name}", figure)


def _name_points(axes: Axes, points: Sequence[tuple[str, float, float]]) -> None:
    """In a column beside the axes, each with a line to its point, which others may crowd."""
    axes.autoscale_view()
    ordered = sorted(points, key=lambda point: point[2])
    heights = axes.transLimits.transform([(0, y) for *_, y in ordered])[:, 1]
    # The nearest heights that are a line apart.
    lines = np.arange(len(points)) / max(len(points), LINES_IN_AXES)
    heights = isotonic_regression(heights - lines).x.clip(0, 1 - lines[-1]) + lines
    leader = {"arrowstyle": "-", "color": SILVER, "linewidth": 0.4, "relpos": (0, 0.5)}
    for (name, x, y), height in zip(ordered, heights, strict=True):
        place = (1.08, height)
        axes.annotate(name, (x, y), place, "data", "axes fraction", leader, va="center", zorder=1)
