"""Keeps the labels of an axis from running into each other."""

from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

_GAP = 2
"""Pixels."""


def lay_out(figure: Figure) -> None:
    """Crowded labels are turned upright. Those that then still cover a neighbour are left out."""
    engine = figure.get_layout_engine()
    assert engine
    engine.execute(figure)
    if crowded := [axes for axes in figure.axes if any(_covering(axes))]:
        longest = max(x.get_window_extent().width for y in crowded for x in y.get_xticklabels())
        rows = len({round(axes.get_position().y0, 3) for axes in figure.axes})
        figure.set_figheight(figure.get_figheight() + rows * longest / figure.dpi)
        for axes in figure.axes:
            axes.tick_params("x", labelrotation=90)
        engine.execute(figure)
        for text in [text for axes in crowded for text in _covering(axes)]:
            text.set_visible(False)
    figure.set_layout_engine(None)  # or saving would do it all again


def _covering(axes: Axes) -> Iterator[Text]:
    low, high = axes.get_xlim()
    texts = [x for x in axes.get_xticklabels() if low <= x.get_position()[0] <= high]
    end = -float("inf")
    for text in sorted(texts, key=lambda x: x.get_position()[0]):
        if (box := text.get_window_extent()).x0 < end + _GAP:
            yield text
        else:
            end = box.x1
