"""Each variant's difference from its baseline, against the size of each setting's baseline."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from ablations.analysis.table import JudgedColumn, Table
from ablations.report.columns import judged_columns
from ablations.report.model import WORDS
from ablations.report.numbers import abbreviated
from ablations.report.plots.canvas import BLACK, GREY, WIDTH, Plot, label
from ablations.report.plots.forest import draw_difference, legend_of_marks, mark_absence
from ablations.report.plots.labels import labels

PANELS_ACROSS = 2
MOST_PANELS = 12
MOST_SETTINGS = 6
"""More get the whole width."""


def across_plots(table: Table) -> Iterator[Plot]:
    names = list(table.across)
    for column in judged_columns(table):
        for start in range(0, len(names), MOST_PANELS):
            yield _plot(table, column, names[start : start + MOST_PANELS])


def _places(table: Table) -> tuple[dict[str, float], dict[float, str], str]:
    """Where each setting stands on the axis, the ticks, and the axis's label."""
    if (scaling := table.scaling) and scaling.axis != "parameters":
        places = scaling.places
        return places, {places[k]: f"{x:g}" for k, x in scaling.sizes.items()}, label(scaling.axis)
    sizes = {name: own.rows[0].result.parameters or 0 for name, own in table.settings.items()}
    if len(set(sizes.values())) < 2 or not all(sizes.values()):
        places = {name: float(n) for n, name in enumerate(sizes)}
        return places, {places[name]: x for name, x in labels(sizes, 16).items()}, "setting"
    logs = {name: float(np.log(size)) for name, size in sizes.items()}
    step = 0.06 * (max(logs.values()) - min(logs.values()))
    places = {}
    for name, x in logs.items():  # settings of one size stand side by side, in the study's order
        peers = [other for other in logs if logs[other] == x]
        places[name] = x + step * (peers.index(name) - (len(peers) - 1) / 2)
    ticks = {x: abbreviated(sizes[name]) for name, x in logs.items()}
    order = "; settings of one size in the table's order" if len(ticks) < len(logs) else ""
    return places, ticks, f"the baseline's parameters{order}"


def _plot(table: Table, column: JudgedColumn, names: list[str]) -> Plot:
    across = min(PANELS_ACROSS, len(names)) if len(table.settings) <= MOST_SETTINGS else 1
    down = -(-len(names) // across)
    figure = Figure(figsize=(WIDTH, 1.3 + 1.4 * down), layout="constrained")
    grid = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    (places, ticks, axis_label), kinds = _places(table), set[str]()
    short = labels(table.across, 24)
    room = 0.06 * (np.ptp(list(places.values())) or 1)
    for axes, name in zip(grid, names, strict=False):
        for setting, own in table.settings.items():
            if (row := own.row(name)) is None:
                continue
            score = row.scores[column.name]
            if score.survivors or score.reason in ("base unstable", "trials diverged"):
                kinds |= mark_absence(axes, places[setting], "diverged")
            elif score.delta is None:
                kinds |= mark_absence(axes, places[setting], "no result")
            else:
                kinds |= draw_difference(axes, score, places[setting], room, upright=True)
        axes.axhline(0, color=BLACK, linewidth=0.7, zorder=1)
        axes.set_xticks(list(ticks), list(ticks.values()), color=GREY)
        axes.set_xlim(min(places.values()) - 2 * room, max(places.values()) + 2 * room)
        axes.margins(y=0.25)
        finding = table.across[name][column.name]
        axes.set_title(f"{short[name]}\n{WORDS.get(finding, finding)}", fontsize=8)
    for axes in grid[len(names) :]:
        axes.remove()
    metric = label(column.metric.label)
    figure.suptitle(f"{metric}: difference and ≥95% interval, by\n{axis_label}", fontsize=9)
    legend_of_marks(figure, kinds)
    return Plot(
        "differences", f"across-{column.name}", f"Differences in {metric} by setting", figure
    )
