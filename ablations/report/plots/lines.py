"""What figures with a line per variant share."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ablations.report.plots import canvas as style
from ablations.report.plots.canvas import legend_below

LINES: tuple[dict[str, Any], ...] = (
    {"color": style.BLACK, "marker": "o", "linestyle": "-"},
    {"color": style.PURPLE, "marker": "s", "linestyle": "--"},
    {"color": style.GREEN, "marker": "^", "linestyle": "-."},
    {"color": style.OCHRE, "marker": "D", "linestyle": ":"},
    {"color": style.SILVER, "marker": "v", "linestyle": (0, (6, 2))},
    {"color": style.BROWN, "marker": "X", "linestyle": (0, (3, 1, 1, 1, 1, 1))},
)
LEGEND_LABEL = 26
THIN: dict[str, Any] = {"linewidth": 1.2, "markersize": 3.5}


def groups(rows: Sequence[int]) -> Iterator[list[int]]:
    """As many figures as it takes to tell the lines apart, each with the baseline."""
    if rows:
        figures = max(1, math.ceil((len(rows) - 1) / (len(LINES) - 1)))
        for others in np.array_split(np.array(rows[1:], dtype=int), figures):
            yield [rows[0], *others.tolist()]


def line_canvas(names: Sequence[str], panels: int = 1) -> tuple[Figure, list[Axes]]:
    """Panels side by side, on the same scales, over a legend of the lines' labels."""
    height = 2.6 + style.LEGEND_LINE * math.ceil(len(names) / 2)
    figure = Figure(figsize=(style.WIDTH, height), layout="constrained")
    axes = figure.subplots(1, panels, sharex=True, sharey=True, squeeze=False)
    handles = [Line2D([], [], **line, **THIN) for line in LINES[: len(names)]]
    legend_below(figure, handles, names, handlelength=3.2)
    return figure, list(axes[0])
