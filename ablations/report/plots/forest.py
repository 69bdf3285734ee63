"""Each row's difference from the row that it is tested against, with its interval."""

from collections.abc import Iterator
from typing import Any

from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ablations.analysis.table import JudgedColumn, Table
from ablations.report.panels import judged_columns, verdict
from ablations.report.plots.canvas import (
    BLACK,
    BLUE,
    GREY,
    VERMILION,
    Plot,
    canvas,
    label,
    legend_below,
)
from ablations.report.plots.labels import row_labels

MARKS: dict[str, dict[str, Any]] = {
    "better": {"marker": "^", "color": BLUE},
    "worse": {"marker": "v", "color": VERMILION},
    "equivalent": {"marker": "s", "color": GREY},
    "inconclusive": {"marker": "o", "color": GREY, "markerfacecolor": "white"},
    "no verdict": {"marker": "x", "color": BLACK},
}
MARGIN_SHADE = "#e8e8e8"


def forest_plots(table: Table) -> Iterator[Plot]:
    for column in judged_columns(table):
        if any(row.scores[column.name].delta is not None for row in table.rows):
            yield _forest(table, column)


def _forest(table: Table, column: JudgedColumn) -> Plot:
    rows = [row for row in table.rows[1:] if not row.quoted]
    short, others = row_labels(table), row_labels(table, 24)
    names = [
        short[row.name] + (f"\nagainst {others[x]}" if (x := row.result.against) else "")
        for row in rows
    ]
    has_others = any(row.result.against for row in rows)
    figure, axes = canvas(1.35 + (0.3 if has_others else 0.21) * len(rows))
    key: dict[str, Any] = {}
    for place, row in enumerate(rows):
        score = row.scores[column.name]
        if score.delta is None or score.survivors:
            where = axes.get_yaxis_transform()
            axes.text(0.02, place, verdict(score), transform=where, va="center", style="italic")
            continue
        if score.margin:
            axes.barh(place, 2 * score.margin, 1, -score.margin, color=MARGIN_SHADE, zorder=0)
        kind = score.verdict or "no verdict"
        if score.low is not None and score.high is not None:
            axes.plot([score.low, score.high], [place, place], color=MARKS[kind]["color"])
        axes.plot(score.delta, place, markersize=5, **MARKS[kind])
        key[kind] = Line2D([], [], markersize=5, **MARKS[kind])
    key = {kind: key[kind] for kind in MARKS if kind in key}
    if axes.patches:
        axes.use_sticky_edges = False
        key["margin"] = Patch(color=MARGIN_SHADE)
    axes.axvline(0, color=BLACK, linewidth=0.7, zorder=1)
    axes.set_yticks(range(len(rows)), names)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid(axis="y", color="#dddddd", linewidth=0.4)
    axes.set_axisbelow(True)
    name = label(column.metric.label)
    axes.set_title(f"{name} ({'higher' if column.metric.goal == 'max' else 'lower'} is better)")
    axes.set_xlabel(f"difference{' from the base' * (not has_others)}, ≥95% interval")
    if key:
        legend_below(figure, list(key.values()), list(key), ncols=3)
    return Plot("differences", column.name, f"Differences in {name}", figure)
