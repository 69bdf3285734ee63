"""A table's figures, as files or for the page."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ablations.analysis.table import Table
from ablations.report.columns import by_setting, main_average
from ablations.report.plots.across import across_plots
from ablations.report.plots.averages import average_plots
from ablations.report.plots.canvas import Plot, Section, styled
from ablations.report.plots.cost import cost_plots
from ablations.report.plots.curves import curve_plots
from ablations.report.plots.forest import forest_plots
from ablations.report.plots.labels import labels
from ablations.report.plots.lengths import length_plots
from ablations.report.plots.sensitivity import sensitivity_plots
from ablations.report.plots.ticks import lay_out

FigureFormat = Literal["pdf", "svg", "png"]
# With no date in it, the same table gives the same file.
METADATA: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


@dataclass(frozen=True)
class Drawing:
    name: str
    section: Section
    description: str
    content: bytes
    setting: str
    """Empty for a figure of the whole study."""


def save_figures(table: Table, folder: Path, format: FigureFormat = "pdf") -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for drawing in draw(table, format):
        paths.append(folder / f"{drawing.name}.{format}")
        paths[-1].write_bytes(drawing.content)
    return paths


def draw(table: Table, format: FigureFormat) -> list[Drawing]:
    with styled():
        return list(_drawings(table, format))


def _plots(table: Table) -> Iterator[tuple[str, Plot]]:
    """Settings differ in scale, and may in data, so each also has figures of its own."""
    yield from (("", plot) for plot in average_plots(table))
    # An Average's figure shows the differences in all its columns.
    differences = [] if main_average(table) else [forest_plots]
    if differences or table.scaling:
        yield from (("", plot) for plot in across_plots(table))
    for setting, own in by_setting(table).items():
        for kind in (*differences, sensitivity_plots, curve_plots, cost_plots, length_plots):
            for plot in kind(own):
                if setting:
                    plot.figure.suptitle(labels(table.settings, 60)[setting], fontweight="bold")
                yield setting or "", plot


def laid_out(table: Table) -> Iterator[tuple[str, Plot]]:
    for setting, plot in _plots(table):
        lay_out(plot.figure)
        yield setting, plot


def _drawings(table: Table, format: FigureFormat) -> Iterator[Drawing]:
    taken: set[str] = set()
    for setting, plot in laid_out(table):
        content = io.BytesIO()
        plot.figure.savefig(content, format=format, metadata=METADATA.get(format))
        name = _file_name(f"{plot.section}-{plot.name}-{setting}", taken)
        taken.add(name)
        yield Drawing(name, plot.section, plot.description, content.getvalue(), setting)


def _file_name(wanted: str, taken: set[str]) -> str:
    """A metric's name is the user's, and may hold a slash."""
    stem = re.sub(r"[^a-z0-9_]+", "-", wanted.lower())[:80].strip("-")
    names = (stem if i == 1 else f"{stem}-{i}" for i in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
