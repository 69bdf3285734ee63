"""A line per variant through training. A small grid gets a panel per value of its last axis."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ablations.analysis.table import Table
from ablations.records.results import VALIDATION
from ablations.report.grid import Grid, grid_of
from ablations.report.histories import Histories, histories_of, shared_steps
from ablations.report.plots.canvas import Plot, label, plain_log_ticks
from ablations.report.plots.labels import labels, row_labels
from ablations.report.plots.lines import LEGEND_LABEL, LINES, THIN, groups, line_canvas

KNOWN_CURVES = {
    f"{VALIDATION}_loss": "validation loss",
    "train_loss": "training loss",
    "gradient_norm": "gradient norm",
    "logit_variance": "logit variance",
    "attention_entropy": "attention entropy",
}
NOT_CURVES = ("epoch", "lr")
MOST_CURVES = 8
MOST_PANELS = 4
LOG_AXIS_RATIO = 30


def curve_plots(table: Table) -> Iterator[Plot]:
    histories = {row.name: histories_of(row) for row in table.rows}
    found = dict.fromkeys(key for row in histories.values() for key in row if row[key].is_curve)
    keys = [key for key in {**KNOWN_CURVES, **found} if key in found and key not in NOT_CURVES]
    for key in keys[:MOST_CURVES]:
        name = label(KNOWN_CURVES.get(key, key))
        curves = {row: logged[key] for row, logged in histories.items() if key in logged}
        for figure in _figures(table, curves, name):
            yield Plot("curves", key, f"{name} through training", figure)


def _figures(table: Table, curves: Mapping[str, Histories], title: str) -> Iterator[Figure]:
    rows = [row for row in table.rows if row.twin is None and row.name in curves]
    grid = grid_of(table)
    if grid and len(grid.lines) <= len(LINES) and len(grid.across) <= MOST_PANELS:
        yield _grid_figure(grid, curves, title)
        base = table.rows[0]
        rows = [row for row in rows if row is base or row.result.cell is None]
        if all(row is base for row in rows):
            return
    short = row_labels(table, LEGEND_LABEL)
    for group in groups(range(len(rows))):
        names = [rows[i].name for i in group]
        figure, [axes] = line_canvas([short[name] for name in names])
        _draw([axes], [[curves[name] for name in names]])
        axes.set(title=title, xlabel="step")
        yield figure


def _grid_figure(grid: Grid, curves: Mapping[str, Histories], title: str) -> Figure:
    short = labels(grid.line_names(), LEGEND_LABEL)
    figure, panels = line_canvas([short[name] for name in grid.line_names()], len(grid.across))
    columns = [
        [curves.get(row.name, Histories()) if row else Histories() for row in grid.column(value)]
        for value in grid.across
    ]
    _draw(panels, columns)
    titles = labels(grid.column_names(), 64 // len(panels))
    for axes, name in zip(panels, grid.column_names(), strict=True):
        axes.set(title=titles[name], xlabel="step")
    panels[0].set_ylabel(title)
    return figure


def _draw(panels: Sequence[Axes], lines: Sequence[Sequence[Histories]]) -> None:
    """`lines` holds each panel's variants."""
    drawn = [
        (axes, row, line)
        for axes, rows in zip(panels, lines, strict=True)
        for row, line in zip(rows, LINES, strict=False)
    ]
    for axes, row, line in drawn:
        for seeds in [row.finished] if shared_steps(row.finished) else [[x] for x in row.finished]:
            shown = shared_steps(seeds)
            values = np.array([[seed[step] for step in shown] for seed in seeds])
            axes.plot(shown, values.mean(axis=0), markevery=max(1, len(shown) // 8), **line, **THIN)
            low, high = values.min(axis=0), values.max(axis=0)
            axes.fill_between(shown, low, high, color=line["color"], alpha=0.15, linewidth=0)
    shared = panels[0]
    low, high = min(x.dataLim.y0 for x in panels), max(x.dataLim.y1 for x in panels)
    if low > 0 and high > LOG_AXIS_RATIO * low:
        shared.set_yscale("log")
        plain_log_ticks(shared.yaxis, math.log10(high / low))
    if any(row.finished for _, row, _ in drawn):
        shared.set_ylim(shared.get_ylim())  # a diverged run may leave the figure, not flatten it
    for axes, row, line in drawn:
        for seed in row.diverged:
            shown = shared_steps([seed])
            ending = {"marker": "x", "markevery": [-1], "linewidth": 0.6}
            axes.plot(shown, [seed[step] for step in shown], **{**line, **ending})
