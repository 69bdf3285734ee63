"""A sheet for a terminal. Names and verdicts wrap, and what still does not fit is a new block."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from itertools import takewhile

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table

from ablations.report.panels import Field, Panel
from ablations.report.sheets import Sheet

GAP = 2
NARROWEST_NAMES = 16
USUAL_NAMES = 20
UNWRAPPED_NAMES = 28
RULE_UNDER_HEADINGS = box.Box("    \n    \n ─  \n    \n    \n    \n    \n    \n")


def render_text(sheet: Sheet, width: int) -> str:
    plain = {"markup": False, "emoji": False, "highlight": False}
    console = Console(width=max(width, 40), color_system=None, force_jupyter=False, **plain)  # type: ignore[arg-type]
    with console.capture() as captured:
        console.print(f"{sheet.title}: {sheet.scope}")
        for panel in sheet.panels:
            for n, fields in enumerate(_fewest_blocks(panel.fields, console.width)):
                console.print(f"\n{panel.title}{', continued' if n else ''}" if panel.title else "")
                console.print(_block(fields, panel.groups, skip_empty=n > 0))
        console.print("", *sheet.under, sep="\n")
    return "\n".join(line.rstrip() for line in captured.get().rstrip().splitlines()) + "\n"


def fitting(width: int) -> Callable[[Panel], bool]:
    """Whether a panel is one block, in which only long names wrap."""

    def fits(panel: Panel) -> bool:
        names, *others = map(_width, panel.fields)
        return min(names, USUAL_NAMES) + sum(GAP + x for x in others) <= width

    return fits


def _fewest_blocks(fields: Sequence[Field], width: int) -> list[list[Field]]:
    """One "worse, within the margin" should not part all verdicts from their differences."""
    if len(blocks := list(_fit(fields, width))) == 1:
        return blocks
    return min(blocks, list(_fit([_with_wrapped_verdicts(x) for x in fields], width)), key=len)


def _with_wrapped_verdicts(field: Field) -> Field:
    if field.heading != "verdict":
        return field
    wrapped = copy(field)  # a new Field would escape the line breaks
    wrapped.cells = [cell.replace(", ", ",\n", 1) for cell in field.cells]
    return wrapped


def _fit(fields: Sequence[Field], width: int) -> Iterator[list[Field]]:
    """Splits a panel's fields into blocks that each start with the names."""
    names, *others = fields
    room = width - sum(GAP + _width(field) for field in others)
    # Names give way only if that saves a second block.
    used = narrowest = min(_width(names), room if room >= NARROWEST_NAMES else UNWRAPPED_NAMES)
    block = [names]
    for n, field in enumerate(others):
        needed = GAP + _width(field)
        followers = () if field.follows else takewhile(lambda x: x.follows, others[n + 1 :])
        is_full = used + needed + sum(GAP + _width(x) for x in followers) > width
        if len(block) > 1 and (is_full or (block[1].follows and not field.follows)):
            yield block
            used, block = narrowest, [names]
        used += needed
        block.append(field)
    yield block


def _block(fields: Sequence[Field], groups: Sequence[str], skip_empty: bool) -> Table:
    columns = [
        Column(
            f"{x.heading}\n{x.aside}".strip(),
            justify="right" if x.numeric else "left",
            overflow="fold",
        )
        for x in fields
    ]
    for column in columns[1:]:
        column.no_wrap = len(columns) > 2
    table = Table(
        *columns, box=RULE_UNDER_HEADINGS, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1)
    )
    for group, *cells in zip(groups, *(field.cells for field in fields), strict=True):
        if group:
            table.add_row(f"[{group}]")
        if any(cells[1:]) or not skip_empty:
            table.add_row(*cells)
    return table


def _width(field: Field) -> int:
    texts = field.heading, field.aside, *field.cells
    return max(cell_len(line) for text in texts for line in text.split("\n"))
