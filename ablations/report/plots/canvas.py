"""What all figures share. Shape or dash tells things apart; colour only repeats it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from rich.cells import cell_len, set_cell_size

from ablations.report.printable import printable

Section = Literal["differences", "sensitivity", "curves", "cost", "length"]

WIDTH = 4.6
"""Inches: a paper's text width, and still legible on a phone."""
LEGEND_LINE = 0.17
LONGEST_LABEL = 30
BLACK, GREY = "#000000", "#666666"
# From Okabe and Ito's palette for colour-blind readers. These two always mean better and worse.
BLUE, VERMILION = "#0072b2", "#d55e00"
PURPLE, GREEN, OCHRE, SILVER, BROWN = "#aa4499", "#117733", "#9a8700", "#8c8c8c", "#6b4a2b"
"""For variants, so none is near those two."""
WIDE_CHARACTER_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "IPAGothic")
STYLE: dict[str, Any] = {
    "text.parse_math": False,  # a name with two dollar signs stays a name
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "ablate",
}


@dataclass(frozen=True)
class Plot:
    section: Section
    name: str
    description: str
    figure: Figure


@contextmanager
def styled() -> Iterator[None]:
    installed = {font.name for font in fontManager.ttflist}
    fallbacks = [name for name in WIDE_CHARACTER_FONTS if name in installed]
    fonts = {"font.family": ["DejaVu Sans", *fallbacks, "sans-serif"]}
    with matplotlib.style.context(["default", STYLE, fonts]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def canvas(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    return figure, figure.add_subplot()


def label(text: str, longest: int = LONGEST_LABEL) -> str:
    """Cut in the middle, because names such as `model.heads=4` differ at the end."""
    text = printable(text)
    if cell_len(text) <= longest:
        return text
    half = (longest - 1) // 2
    return f"{set_cell_size(text, half).rstrip()}…{set_cell_size(text[::-1], half).rstrip()[::-1]}"


def legend_below(
    figure: Figure, handles: Sequence[Any], labels: Sequence[str], **more: Any
) -> None:
    figure.legend(handles, labels, loc="outside lower center", **{"ncols": 2, **more})


def plain_log_ticks(axis: Axis, decades: float) -> None:
    """Matplotlib's own labels for a log axis are mathtext, which is off."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.5 else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
