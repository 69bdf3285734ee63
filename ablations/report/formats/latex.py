"""The table as papers print it: a line a row, the best in bold, a star for a real difference."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ablations.analysis.rounding import Rounding
from ablations.analysis.scores import SIGNIFICANT
from ablations.analysis.table import JudgedColumn, JudgedRow, Table
from ablations.report import wording
from ablations.report.brief import essentials
from ablations.report.formats.tex_escape import escape
from ablations.report.numbers import abbreviated, as_published
from ablations.report.panels import (
    Field,
    Panel,
    claim_panels,
    group_starts,
    judged_columns,
    own_names,
    seed_count,
)
from ablations.report.printable import printable
from ablations.report.sheets import Sheet

PREAMBLE = "% Needs \\usepackage{booktabs}; with graphicx, a wide table shrinks to fit.\n"
ROWS_PER_FLOAT = 30
SCORES_PER_FLOAT = 4
LONGEST_UNWRAPPED_NAME = 32
TICK = r"\ifdefined\checkmark$\checkmark$\else$\surd$\fi"
# Shrinks a table that is too wide if graphicx is loaded, and compiles without it.
FIT_TO_LINE = r"""\ifdim\wd0>\linewidth
  \ifdefined\resizebox\resizebox{\linewidth}{!}{\usebox0}\else\centerline{\usebox0}\fi
\else\usebox0\fi"""


@dataclass(frozen=True)
class _Cells:
    """One column of the tabular."""

    heading: str
    cells: Sequence[str]
    setting: str | None = None
    align: str = "c"


def render_latex(sheet: Sheet, details: bool = False) -> str:
    label = f"tab:{re.sub(r'[^a-z0-9]+', '-', sheet.title.lower()).strip('-') or 'study'}"
    if (table := sheet.table) is None:
        titles = [
            f"{sheet.title}: {sheet.scope}. " * (n == 0) + x.title
            for n, x in enumerate(sheet.panels)
        ]
        floats = [
            (escape(x.strip()), _plain_tabular(y))
            for x, y in zip(titles, sheet.panels, strict=True)
        ]
        return _floats(floats, label, sheet.under)
    judged, names, floats = judged_columns(table), own_names(table), []
    step = max(1, SCORES_PER_FLOAT // (len(table.settings) or 1))
    for left in range(0, max(len(judged), 1), step):
        for top in range(0, len(names), ROWS_PER_FLOAT):
            columns = judged[left : left + step]
            cells = list(_columns(table, names[top : top + ROWS_PER_FLOAT], columns, details))
            caption = f"{escape(sheet.title)}, continued." if top else _caption(table, columns)
            floats.append(
                (caption, list(_tabular(table, names[top : top + ROWS_PER_FLOAT], cells)))
            )
    if scorecard := list(claim_panels(table))[:1]:
        floats.append((f"{escape(sheet.title)}: claims.", _plain_tabular(scorecard[0])))
    notes = [f"Warning: {warning}" for warning in sheet.warnings]
    if any(row.count("pending") or row.count("running") for row in table.rows):
        notes.append(wording.UNFINISHED)
    return _floats(floats, label, sheet.under if details else [*notes, *essentials(table, judged)])


def _plain_tabular(panel: Panel) -> list[str]:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    def column(field: Field) -> str:
        return "r" if field.numeric else "p{24em}" if max(map(len, field.cells)) > 50 else "l"

    return [
        rf"\begin{{tabular}}{{@{{}}{''.join(map(column, panel.fields))}@{{}}}}",
        r"\toprule",
        line([field.heading for field in panel.fields]),
        r"\midrule",
        *map(line, panel.lines),
        r"\bottomrule",
        r"\end{tabular}}",
    ]


def _floats(floats: Sequence[tuple[str, Iterable[str]]], label: str, notes: Sequence[str]) -> str:
    """The notes stand under the first."""
    text = " ".join(escape(printable(note)) for note in notes)
    text = text.replace(r"\textbar{}", r"\textbar\allowbreak{}")
    under = [rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize\raggedright {text}}}"] * bool(
        notes
    )
    blocks = [
        [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\label{{{label}{f'-{n + 1}' * (n > 0)}}}",
            r"\smallskip\small\setlength{\tabcolsep}{4pt}",
            r"\sbox0{%",
            *tabular,
            FIT_TO_LINE,
            *under * (n == 0),
            r"\end{table}",
        ]
        for n, (caption, tabular) in enumerate(floats)
    ]
    return PREAMBLE + "\n\n".join(map("\n".join, blocks)) + "\n"


def _caption(table: Table, columns: Sequence[JudgedColumn]) -> str:
    verdicts = {row.scores[column.name].verdict for row in table.rows for column in columns}
    margins = ", ".join(f"{x.margin} {x.metric.label}" for x in columns if x.margin is not None)
    against = escape(printable(wording.references(table)))
    sentences = [
        escape(printable(f"{table.title}: {wording.scope(table)}.")),
        r"Mean $\pm$ sd over seeds; the best in bold.",
    ]
    if verdicts & {"better", "worse", "equivalent", "inconclusive"}:
        sentences.append(rf"$^{{*}}$\,Differs from {against} ($p < 0.05$, Holm).")
    if "equivalent" in verdicts:
        sentences.append(rf"$^{{=}}$\,Equivalent within {escape(printable(margins))}.")
    small = (row.scores[x.name] for row in table.rows for x in columns)
    if any(score.within_margin and score.verdict in SIGNIFICANT for score in small):
        sentences.append(
            rf"$^{{*=}}$\,Better or worse, within the margin of {escape(printable(margins))}."
        )
    if any(row.quoted for row in table.rows):
        sentences.append("Quoted rows are published figures, not our runs.")
    if any(row.result.tuned for row in table.rows):
        sentences.append("Rows were tuned separately, on validation data.")
    return " ".join(sentences)


def _columns(
    table: Table, names: Sequence[str], columns: Sequence[JudgedColumn], details: bool
) -> Iterator[_Cells]:
    tables: dict[str | None, Table] = dict([*table.settings.items()]) or {None: table}
    first = [next(row for own in tables.values() if (row := own.row(name))) for name in names]
    for part in dict.fromkeys(part for row in table.rows for part in row.result.parts):
        yield _Cells(escape(printable(part)), [TICK * (part in row.result.parts) for row in first])
    counts = {seed_count(row) for row in table.rows if not row.quoted}
    for setting, own in tables.items():
        rows = [own.row(name) for name in names]
        if len(counts) > 1 or not all(count.isdecimal() for count in counts):
            yield _Cells("Seeds", [escape(seed_count(x)) if x else "" for x in rows], setting)
        if setting is None and any(row.result.parameters for row in own.rows):
            yield _Cells(
                "Params", [abbreviated(x.result.parameters) if x else "" for x in rows], None, "r"
            )
        for column in columns:
            yield from _scores(own, rows, column, Rounding.of(table, column.name), setting, details)
    for column in columns if table.settings else ():
        heading = escape(printable(column.metric.label)) if len(columns) > 1 else "Finding"
        yield _Cells(
            heading, [table.across.get(x, {}).get(column.name, "") for x in names], None, "l"
        )


def _scores(
    table: Table,
    rows: Sequence[JudgedRow | None],
    column: JudgedColumn,
    rounding: Rounding,
    setting: str | None,
    details: bool,
) -> Iterator[_Cells]:
    rivals = [row.scores[column.name] for row in table.rows]
    rivals = [x for x in rivals if x.mean is not None and x.comparable and not x.survivors]
    pick = max if column.metric.goal == "max" else min
    best = rounding.plain(pick((x.mean or 0 for x in rivals), default=None))

    def cell(row: JudgedRow | None) -> str:
        if row is None:
            return ""
        score = row.scores[column.name]
        text = _number(rounding.mean(score))
        if len(rivals) > 1 and score in rivals and rounding.plain(score.mean) == best:
            text = rf"\textbf{{\boldmath {text}}}"
        if not score.comparable:
            return f"({text})"
        mark = ("*" if score.verdict in SIGNIFICANT else "") + ("=" if score.within_margin else "")
        return rf"{text}\rlap{{$^{{{mark}}}$}}" if mark else text

    arrow = r"$\uparrow$" if column.metric.goal == "max" else r"$\downarrow$"
    heading = f"{escape(printable(column.metric.label))} {arrow}"
    yield _Cells(heading, list(map(cell, rows)), setting, r"r@{\hspace{1.3em}}")
    scores = [row.scores[column.name] if row else None for row in rows]
    if details:
        differences = [_number(rounding.difference(x)) if x else "" for x in scores]
        yield _Cells(r"$\Delta$ [$\geq$95\%]", differences, setting, "r")
    if any(score and score.paper is not None for score in scores):
        yield _Cells("Paper", [as_published(x.paper) if x else "" for x in scores], setting, "r")


def _tabular(table: Table, names: Sequence[str], columns: Sequence[_Cells]) -> Iterator[str]:
    yield rf"\begin{{tabular}}{{@{{}}l{''.join(column.align for column in columns)}}}"
    yield r"\toprule"
    if table.settings:
        spans, rules, start = [""], [], 2
        for setting, spanned in groupby(columns, key=lambda column: column.setting):
            width = len(list(spanned))
            spans.append(rf"\multicolumn{{{width}}}{{c}}{{{escape(printable(setting or ''))}}}")
            rules += [rf"\cmidrule(lr){{{start}-{start + width - 1}}}"] * (setting is not None)
            start += width
        yield " & ".join(spans) + r" \\"
        yield " ".join(rules)
    yield " & ".join(["", *(column.heading for column in columns)]) + r" \\"
    yield r"\midrule"
    tables = table.settings.values() or [table]
    rows = [next(row for own in tables if (row := own.row(name))) for name in names]
    for i, (group, row) in enumerate(zip(group_starts(rows), rows, strict=True)):
        if i and (group or (row.name == "all" and row.result.parts)):
            yield r"\midrule"
        if group:
            yield rf"\multicolumn{{{len(columns) + 1}}}{{@{{}}l}}{{\emph{{{escape(group)}}}}} \\"
        yield " & ".join([_name(row), *(column.cells[i] for column in columns)]) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}}"


def _name(row: JudgedRow) -> str:
    name = printable(row.name)
    # A character outside ASCII may be spelled out as its code point.
    if len(ascii(name)) <= LONGEST_UNWRAPPED_NAME:
        return escape(name)
    breakable = r"\allowbreak{}".join(map(escape, re.split(r"(?<=[=/])|(?<=\D\.)", name)))
    return rf"\parbox[t]{{14em}}{{\raggedright {breakable}\strut}}"


def _number(text: str) -> str:
    return escape(text.replace("-", "−"))
