from itertools import product

from ablations.report.plots.curves import curve_plots
from tests.ablations.analysis.made_up import row, table

KINDS = {"model.attention": ["dot", "additive"], "model.scaled": [True, False]}


def level(name, height, **more):
    history = [{"step": step, "logit_variance": height} for step in (10, 20)]
    return row(name, [1.0, 1.1], each={"history": lambda: history}, **more)


def figures(grid, *others):
    """The nth cell of the grid has a flat curve at n."""
    cells = [level(str(n), n, cell=cell) for n, cell in enumerate(product(*grid.values()), 1)]
    return [x.figure for x in curve_plots(table(level("base", 100), *cells, *others, grid=grid))]


def heights(axes):
    return [line.get_ydata()[0] for line in axes.lines]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def test_a_grid_has_a_panel_per_value_of_its_last_axis():
    [figure] = figures(KINDS | {"model.d_k": [2, 16, 64]})
    assert {axes.get_title(): heights(axes) for axes in figure.axes} == {
        "d_k 2": [1, 4, 7, 10],
        "d_k 16": [2, 5, 8, 11],
        "d_k 64": [3, 6, 9, 12],
    }
    assert legend(figure) == [
        "dot, scaled true",
        "dot, scaled false",
        "additive, scaled true",
        "additive, scaled false",
    ]
    [(low, high)] = {axes.get_ylim() for axes in figure.axes}
    assert low < 1 < 12 < high


def test_a_single_value_is_no_curve():
    once = row("base", [1.0, 1.1], each={"history": lambda: [{"step": 5, "size": 3.0}]})
    assert not list(curve_plots(table(once)))


def test_a_row_outside_the_grid_is_drawn_with_the_base():
    _, rest = figures(KINDS, level("other", 50))
    assert legend(rest) == ["base", "other"]
    assert heights(rest.axes[0]) == [100, 50]


def test_a_grid_too_wide_for_panels_loses_no_row():
    drawn = figures(KINDS | {"model.d_k": [1, 2, 4, 8, 16]})
    assert {h for figure in drawn for h in heights(figure.axes[0])} == {100, *range(1, 21)}
