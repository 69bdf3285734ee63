"""No label of a figure covers another, and none is cut off."""

from dataclasses import replace
from itertools import combinations
from unittest import mock

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from ablations.analysis.table import build_table
from ablations.report.plots.canvas import styled
from ablations.report.plots.figures import laid_out
from tests.ablations.analysis.made_up import across, row
from tests.in_process import call
from tests.support import ROOT, stored_results


def drawn_labels(figure):
    """Each with the box of its letters. Only drawing tells which ticks are shown."""
    labels, draw = [], Text.draw

    def noted(text, renderer):
        if text.get_visible() and text.get_text().strip():
            labels.append((text.get_text(), Text.get_window_extent(text, renderer)))
        draw(text, renderer)

    with mock.patch.object(Text, "draw", noted):
        FigureCanvasAgg(figure).draw()
    return labels


def faults(figure):
    labels, page = drawn_labels(figure), figure.bbox.padded(1)
    covered = [(a, b) for (a, x), (b, y) in combinations(labels, 2) if x.padded(-0.5).overlaps(y)]
    return covered + [a for a, x in labels if page.count_contains(x.corners()) < 4]


def legible_plots(table):
    with styled():
        plots = [plot for _, plot in laid_out(table)]
        assert {x.description: found for x in plots if (found := faults(x.figure))} == {}
    return plots


def test_labels_that_overlap_or_leave_the_figure_are_found():
    figure = Figure()
    for text, x in [("one", 0.5), ("two", 0.52), ("apart", 0.1), ("cut off", 0.98)]:
        figure.text(x, 0.5, text)
    assert faults(figure) == [("one", "two"), "cut off"]


def test_table_3(tmp_path):
    call("import", ROOT / "docs" / "results" / "table3.zip", cwd=tmp_path)
    table = replace(build_table(stored_results(tmp_path)), picked=["bleu"])
    costs = [plot for plot in legible_plots(table) if plot.section == "cost"]
    assert len(table.rows) >= 19 and any("FLOPs" in plot.name for plot in costs)
    for plot in costs:
        assert {x.name for x in table.rows} <= {
            text.get_text() for text in plot.figure.axes[0].texts
        }


@pytest.mark.parametrize(
    "sizes",
    [[None] * 4, [None] * 14, [10**5, 101_000, 103_000, 10**7]],
    ids=["few", "many", "close"],
)
def test_across_settings_with_one_that_diverged(sizes):
    def setting(n, size):
        scores = ["diverged"] * 3 if n == len(sizes) - 1 else [2 + n, 2.2 + n, 2.1 + n]
        others = {f"a rather long name, number {k}": scores for k in (1, 2)}
        return {"base": row("base", [1, 1.1, 1.2], parameters=size), **others}

    settings = {f"a data set called {n}": setting(n, size) for n, size in enumerate(sizes)}
    table = build_table(across(settings))
    with mock.patch("ablations.report.plots.figures.by_setting", lambda _: {}):
        [plot] = legible_plots(table)
    assert "diverged" in [text.get_text() for text in plot.figure.legends[0].texts]
    for axes in plot.figure.axes:
        [place] = [line.get_xdata()[0] for line in axes.lines if line.get_marker() == "X"]
        assert place == max(axes.get_xticks()) < axes.get_xlim()[1]
        assert sizes[0] or len(axes.get_xticklabels()) == len(sizes)
