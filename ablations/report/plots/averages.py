"""Each variant's Average difference, over its difference in each column."""

from collections.abc import Iterator

from ablations.analysis.table import Table
from ablations.report.columns import direction
from ablations.report.model import BreakdownCells, TableModel
from ablations.report.plots.canvas import Plot, canvas, label
from ablations.report.plots.forest import MARKS, draw_difference, legend_of_marks, list_variants
from ablations.report.plots.labels import labels


def average_plots(table: Table) -> Iterator[Plot]:
    model = TableModel(table)
    names = [line.row.name for line in model.first_lines]
    for own in model.breakdowns:
        if places := [n for n, cell in enumerate(own.average) if cell.delta]:
            yield _plot(own, {n: labels(names)[names[n]] for n in places})


def _plot(own: BreakdownCells, names: dict[int, str]) -> Plot:
    figure, axes = canvas(1.7 + 0.36 * len(names))
    kinds = set()
    for place, n in enumerate(names):
        kinds |= draw_difference(axes, own.average[n].score, place - 0.12, 1, upright=False)
        scores = [own.columns[heading][n].score for heading in own.breakdown.averaged]
        for kind, mark in MARKS.items():
            if deltas := [x.delta or 0 for x in scores if (x.verdict or "no verdict") == kind]:
                axes.plot(deltas, [place + 0.2] * len(deltas), ls="", ms=3, alpha=0.6, **mark)
                kinds.add(kind)
    list_variants(axes, [*names.values()])
    title = label(own.title)
    axes.set_title(f"{title} ({direction(own.breakdown)})\n{own.averaged}")
    lines = [
        "difference, ≥95% interval",
        f"small marks: the single {own.breakdown.over}",
        own.aside,
    ]
    axes.set_xlabel("\n".join(filter(None, lines)))
    legend_of_marks(figure, kinds)
    name = f"average-{own.breakdown.metric.name}-{own.setting or ''}"
    return Plot("differences", name, f"Average differences in {title}", figure)
