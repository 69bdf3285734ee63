"""The table for a terminal. Names wrap, and what still does not fit moves to a second block."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len, chop_cells

from ablations.analysis.table import Table
from ablations.report import wording
from ablations.report.panels import Field, Panel, panels
from ablations.report.printable import printable

GAP = "  "
NARROWEST_NAMES = 16
INDENT = "  "


def render_text(table: Table, width: int) -> str:
    title, notes = printable(table.title), wording.footnotes(table)
    return set_text(title, wording.scope(table), panels(table), notes, width)


def set_text(
    title: str, scope: str, grids: Sequence[Panel], notes: Sequence[str], width: int
) -> str:
    width = max(width, 40)
    blocks = [_wrap(f"{title}: {scope}", width)]
    for panel in grids:
        for i, fields in enumerate(_fit(panel, width)):
            title = panel.title + (", continued" if i and panel.title else "")
            lines = _block(fields, panel.groups, width, skip_empty=i > 0)
            blocks.append([*(_wrap(title, width) if title else []), *lines])
    blocks.append([line for note in notes for line in _wrap(note, width)])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _fit(panel: Panel, width: int) -> Iterator[list[Field]]:
    """Splits a panel's fields into blocks that each start with the names."""
    names, *others = panel.fields
    used = narrowest = min(_width(names), NARROWEST_NAMES)
    block = [names]
    for field in others:
        needed = len(GAP) + _width(field)
        if used + needed > width and len(block) > 1:
            yield block
            used, block = narrowest, [names]
        used += needed
        block.append(field)
    yield block


def _block(
    fields: Sequence[Field], groups: Sequence[str], width: int, skip_empty: bool
) -> Iterator[str]:
    widths = [min(_width(field), width - NARROWEST_NAMES - len(GAP)) for field in fields]
    widths[0] = min(_width(fields[0]), width - sum(widths[1:]) - len(GAP) * (len(fields) - 1))

    def line(cells: Sequence[str]) -> Iterator[str]:
        wrapped = [_wrap(cell, room) for cell, room in zip(cells, widths, strict=True)]
        for parts in zip_longest(*wrapped, fillvalue=""):
            padded = map(_pad, parts, widths, (field.numeric for field in fields))
            yield GAP.join(padded).rstrip()

    yield from line([field.heading for field in fields])
    yield GAP.join("─" * room for room in widths)
    waiting = ""
    for group, *cells in zip(groups, *(field.cells for field in fields), strict=True):
        waiting = group or waiting
        if skip_empty and not any(cells[1:]):
            continue
        if waiting:
            yield from _wrap(f"[{waiting}]", width)
            waiting = ""
        yield from line(cells)


def _width(field: Field) -> int:
    return max(map(cell_len, (field.heading, *field.cells)))


def _pad(text: str, width: int, right: bool) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


def _wrap(text: str, width: int) -> list[str]:
    """By terminal cells, which `textwrap` does not count. Later lines are indented."""
    if cell_len(text) <= width:
        return [text]
    lines = [""]
    for word in text.split():
        fits_alone = cell_len(word) <= width - (len(INDENT) if lines[0] else 0)
        for i, piece in enumerate([word] if fits_alone else _pieces(word, width - len(INDENT))):
            joined = lines[-1] + " " * (i == 0 and bool(lines[-1])) + piece
            if cell_len(joined) <= width:
                lines[-1] = joined
            else:
                lines.append(INDENT + piece)
    return lines


def _pieces(word: str, width: int) -> list[str]:
    """Cuts a word such as `train.label_smoothing=0.1` at its joints, but not inside the number."""
    parts = re.split(r"(?<=[=_/|])|(?<=\D\.)", word)
    return [piece for part in parts if part for piece in chop_cells(part, width)]
