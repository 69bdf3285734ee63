"""The table as GitHub's Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ablations.analysis.table import Table
from ablations.report import wording
from ablations.report.panels import Panel, panels
from ablations.report.printable import printable

# An underscore inside a word, as in d_model, is no markup; nor is a bracket that opens no link.
MARKUP = re.compile(r"[\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|\[(?![-+\d])")
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def render_markdown(table: Table) -> str:
    title, notes = printable(table.title), wording.footnotes(table)
    return set_markdown(title, wording.scope(table), panels(table), notes)


def set_markdown(title: str, scope: str, grids: Sequence[Panel], notes: Sequence[str]) -> str:
    blocks = [f"**{_escape(title)}**: {_escape(scope)}"]
    for panel in grids:
        if panel.title:
            blocks.append(f"**{_escape(panel.title)}**")
        blocks.append("\n".join(_lines(panel)))
    blocks.append("\n".join(f"- {_escape(note)}" for note in notes))
    return "\n\n".join(blocks) + "\n"


def _lines(panel: Panel) -> Iterator[str]:
    yield _line(_escape(field.heading) for field in panel.fields)
    yield _line("--:" if field.numeric else ":--" for field in panel.fields)
    for group, cells in zip(panel.groups, panel.lines, strict=True):
        if group:
            yield _line([f"*{_escape(group)}*", *[""] * (len(cells) - 1)])
        yield _line(map(_escape, cells))


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escape(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", text).translate(ENTITIES)
