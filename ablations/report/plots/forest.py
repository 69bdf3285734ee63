"""Each variant's difference from the one that it is tested against, with its interval."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ablations.analysis.scores import JudgedScore
from ablations.analysis.table import JudgedColumn, Table
from ablations.report.columns import direction, judged_columns
from ablations.report.model import NO_SEED_NOISE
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
BASELINE_MARK: dict[str, Any] = {"marker": "D", "color": BLACK}
ABSENCES: dict[str, dict[str, Any]] = {
    "diverged": {"marker": "X", "color": VERMILION, "linestyle": ""},
    "no result": {"marker": "_", "color": GREY, "linestyle": ""},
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
    kinds = set()
    for place, row in enumerate(rows):
        score = row.scores[column.name]
        if score.delta is None or score.survivors:
            where = axes.get_yaxis_transform()
            axes.text(0.02, place, score.in_words, transform=where, va="center", style="italic")
        else:
            kinds |= draw_difference(axes, score, place, 1, upright=False)
    list_variants(axes, names)
    name = label(column.metric.label)
    axes.set_title(f"{name} ({direction(column)})")
    axis = f"difference{'' if has_others else ' from the baseline'}, ≥95% interval"
    alone = any(score.lacks_seed_noise for score in table.scores(column))
    axes.set_xlabel(f"{axis}\n{NO_SEED_NOISE}" if alone else axis)
    legend_of_marks(figure, kinds)
    return Plot("differences", column.name, f"Differences in {name}", figure)


def list_variants(axes: Axes, names: Sequence[str]) -> None:
    axes.axvline(0, color=BLACK, linewidth=0.7, zorder=1)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.grid(axis="y", color="#dddddd", linewidth=0.4)
    axes.set_axisbelow(True)


def draw_difference(
    axes: Axes, score: JudgedScore, place: float, room: float, upright: bool
) -> set[str]:
    """Its mark and interval, over its margin. Returns what the legend must explain."""
    kind, order = score.verdict or "no verdict", 1 if upright else -1
    if score.margin:
        axes.use_sticky_edges = False
        bar = axes.bar if upright else axes.barh
        bar(place, 2 * score.margin, room, -score.margin, color=MARGIN_SHADE, zorder=0)
    if score.low is not None and score.high is not None:
        axes.plot(*([place, place], [score.low, score.high])[::order], color=MARKS[kind]["color"])
    axes.plot(*(place, score.delta or 0)[::order], markersize=5, **MARKS[kind])
    return {kind, "margin"} if score.margin else {kind}


def mark_absence(axes: Axes, place: float, kind: str) -> set[str]:
    """On the axis itself, where it cannot be read as a value."""
    where = axes.get_xaxis_transform()
    axes.plot(place, 0, transform=where, clip_on=False, zorder=3, **ABSENCES[kind])
    return {kind}


def legend_of_marks(figure: Figure, kinds: Collection[str]) -> None:
    marks = MARKS | ABSENCES | {"baseline": BASELINE_MARK}
    handles = {kind: Line2D([], [], markersize=5, **mark) for kind, mark in marks.items()}
    key = {x: y for x, y in {**handles, "margin": Patch(color=MARGIN_SHADE)}.items() if x in kinds}
    if key:
        legend_below(figure, list(key.values()), list(key), ncols=3)
