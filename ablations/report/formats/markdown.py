"""The table as GitHub's Markdown."""

import re
from collections.abc import Iterable, Iterator

from ablations.report.panels import Panel
from ablations.report.sheets import Sheet

# An underscore inside a word, as in d_model, is no markup; nor is a bracket that opens no link.
MARKUP = re.compile(r"[\\`*|~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|\[(?![-+\d])")
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def render_markdown(sheet: Sheet) -> str:
    blocks = [f"**{_escape(sheet.title)}**: {_escape(sheet.scope)}"]
    for panel in sheet.panels:
        if panel.title:
            blocks.append(f"**{_escape(panel.title)}**")
        blocks.append("\n".join(_lines(panel)))
    blocks.append("\n".join(f"- {_escape(note)}" for note in sheet.under))
    return "\n\n".join(blocks) + "\n"


def _lines(panel: Panel) -> Iterator[str]:
    yield _line(_escape(field.full_heading) for field in panel.fields)
    yield _line("--:" if field.numeric else ":--" for field in panel.fields)
    for group, cells in zip(panel.groups, panel.lines, strict=True):
        if group:
            yield _line([f"*{_escape(group)}*", *[""] * (len(cells) - 1)])
        yield _line(map(_escape, cells))


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escape(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", text).translate(ENTITIES)
