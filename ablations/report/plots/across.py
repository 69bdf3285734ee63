"""Each row's difference from its base, against the size of each setting's base."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ablations.analysis.table import JudgedColumn, Table
from ablations.report.numbers import abbreviated
from ablations.report.panels import judged_columns
from ablations.report.plots.canvas import BLACK, GREY, WIDTH, Plot, label, legend_below
from ablations.report.plots.forest import MARGIN_SHADE, MARKS

PANELS_ACROSS = 2
MOST_PANELS = 12


def across_plots(table: Table) -> Iterator[Plot]:
    names = list(table.across)
    for column in judged_columns(table):
        for start in range(0, len(names), MOST_PANELS):
            yield _plot(table, column, names[start : start + MOST_PANELS])


def _places(table: Table) -> tuple[dict[str, float], dict[float, str], str]:
    """Where each setting stands on the axis, the ticks, and the axis's label."""
    sizes = {name: own.rows[0].result.parameters or 0 for name, own in table.settings.items()}
    if len(set(sizes.values())) < 2 or not all(sizes.values()):
        places = {name: float(n) for n, name in enumerate(sizes)}
        return places, {x: label(name, 10) for name, x in places.items()}, "setting"
    logs = {name: float(np.log(size)) for name, size in sizes.items()}
    step = 0.06 * (max(logs.values()) - min(logs.values()))
    places = {}
    for name, x in logs.items():  # settings of one size stand side by side, in the study's order
        peers = [other for other in logs if logs[other] == x]
        places[name] = x + step * (peers.index(name) - (len(peers) - 1) / 2)
    ticks = {x: abbreviated(sizes[name]) for name, x in logs.items()}
    order = "; settings of one size in the table's order" * (len(ticks) < len(logs))
    return places, ticks, f"the base's parameters{order}"


def _plot(table: Table, column: JudgedColumn, names: list[str]) -> Plot:
    across = min(PANELS_ACROSS, len(names))
    down = -(-len(names) // across)
    figure = Figure(figsize=(WIDTH, 1.1 + 1.2 * down), layout="constrained")
    grid = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    (places, ticks, axis_label), kinds = _places(table), set()
    for axes, name in zip(grid, names, strict=False):
        for setting, own in table.settings.items():
            score = row.scores[column.name] if (row := own.row(name)) else None
            if score is None or score.delta is None or score.survivors:
                continue
            if score.margin:
                reach = -score.margin, score.margin
                axes.vlines(places[setting], *reach, color=MARGIN_SHADE, linewidth=12, zorder=0)
            kinds.add(kind := score.verdict or "no verdict")
            if score.low is not None and score.high is not None:
                axes.plot(
                    [places[setting]] * 2, [score.low, score.high], color=MARKS[kind]["color"]
                )
            axes.plot(places[setting], score.delta, markersize=5, **MARKS[kind])
        axes.axhline(0, color=BLACK, linewidth=0.7, zorder=1)
        axes.set_xticks(list(ticks), list(ticks.values()), color=GREY)
        axes.margins(x=0.15)
        axes.set_title(f"{label(name, 24)}: {table.across[name][column.name]}", fontsize=8)
    for axes in grid[len(names) :]:
        axes.remove()
    metric = label(column.metric.label)
    figure.suptitle(f"{metric}: difference and ≥95% interval, by\n{axis_label}", fontsize=9)
    if shown := [kind for kind in MARKS if kind in kinds]:
        handles = [Line2D([], [], markersize=5, **MARKS[kind]) for kind in shown]
        legend_below(figure, handles, shown, ncols=4)
    return Plot(
        "differences", f"across-{column.name}", f"Differences in {metric} by setting", figure
    )
