"""The table for a paper: the metrics side by side, each difference under its mean."""

import re
from collections.abc import Iterable, Iterator, Sequence

from ablations.analysis.rounding import Rounding
from ablations.analysis.table import Column, Row, Table
from ablations.analysis.verdicts import Score
from ablations.report import wording
from ablations.report.numbers import abbreviated, as_published
from ablations.report.panels import (
    Field,
    Panel,
    claim_panels,
    group_starts,
    judged_columns,
    seed_count,
)
from ablations.report.printable import printable
from ablations.report.sheets import Sheet
from ablations.report.tex_escape import escape

PREAMBLE = "% Needs \\usepackage{booktabs}; with graphicx, a wide table shrinks to fit.\n"
ROWS_PER_FLOAT = 20
METRICS_PER_FLOAT = 3
LONGEST_UNWRAPPED_NAME = 24
MARKS = {"better": "+", "worse": "-", "equivalent": "=", "inconclusive": "?"}
# Shrinks a table that is too wide if graphicx is loaded, and compiles without it.
FIT_TO_LINE = r"""\ifdim\wd0>\linewidth
  \ifdefined\resizebox\resizebox{\linewidth}{!}{\usebox0}\else\centerline{\usebox0}\fi
\else\usebox0\fi"""


def render_latex(sheet: Sheet) -> str:
    if (table := sheet.table) is None:
        caption = " ".join([f"{sheet.title}: {sheet.scope}.", *sheet.under])
        titles = [f"{caption * (n == 0)} {x.title}".strip() for n, x in enumerate(sheet.panels)]
        return PREAMBLE + "\n\n".join(map(_plain_float, titles, sheet.panels)) + "\n"
    judged = judged_columns(table)
    floats: list[str] = []
    for left in range(0, max(len(judged), 1), METRICS_PER_FLOAT):
        for top in range(0, len(table.rows), ROWS_PER_FLOAT):
            columns = judged[left : left + METRICS_PER_FLOAT]
            rows = table.rows[top : top + ROWS_PER_FLOAT]
            title = escape(printable(table.title))
            caption = f"{title}, continued." if floats else f"{title}: {_caption(table)}"
            floats.append(_float(caption, _tabular(table, rows, columns)))
    if scorecard := list(claim_panels(table))[:1]:
        floats.append(_plain_float(f"{printable(table.title)}: claims.", scorecard[0]))
    return PREAMBLE + "\n\n".join(floats) + "\n"


def _plain_float(caption: str, panel: Panel) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    def column(field: Field) -> str:
        return "r" if field.numeric else "p{24em}" if max(map(len, field.cells)) > 50 else "l"

    tabular = [
        rf"\begin{{tabular}}{{@{{}}{''.join(map(column, panel.fields))}@{{}}}}",
        r"\toprule",
        line([field.heading for field in panel.fields]),
        r"\midrule",
        *map(line, panel.lines),
        r"\bottomrule",
        r"\end{tabular}}",
    ]
    return _float(escape(caption), tabular)


def _float(caption: str, tabular: Iterable[str]) -> str:
    lines = [
        r"\begin{table}[htbp]",
        r"\centering",
        rf"\caption{{{caption}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
        r"\sbox0{%",
        *tabular,
        FIT_TO_LINE,
        r"\end{table}",
    ]
    return "\n".join(lines)


def _caption(table: Table) -> str:
    sentences = [escape(wording.scope(table)) + ".", escape(wording.method(table))]
    judged = judged_columns(table)
    verdicts = {row.scores[column.name].verdict for row in table.rows for column in judged}
    margins = ", ".join(
        f"{column.margin:g} {printable(column.metric.label)}"
        for column in judged
        if column.margin is not None
    )
    key = [
        f"$^{{{mark}}}$\\,{verdict}" + escape(f" (within {margins})" * (verdict == "equivalent"))
        for verdict, mark in MARKS.items()
        if verdict in verdicts
    ]
    if key:
        sentences.append(r"Under each mean, $\Delta$ and its interval; " + ", ".join(key) + ".")
    if any(row.quoted for row in table.rows):
        sentences.append("Quoted rows are published figures, not our runs.")
    if any(row.result.tuned for row in table.rows):
        sentences.append("Rows were tuned separately, on validation data.")
    sentences += [escape(printable(caveat)) for caveat in wording.caveats(table)]
    flags = [f"{row.name}: {flag.message}." for row in table.rows for flag in row.flags]
    sentences += [escape(printable(text)) for text in (*table.warnings, *flags)]
    sentences += [
        escape(signature).replace(r"\textbar{}", r"\textbar\allowbreak{}") + "."
        for signature in wording.signatures(table)
    ]
    return " ".join(sentences)


def _tabular(table: Table, rows: Sequence[Row], columns: Sequence[Column]) -> Iterator[str]:
    headings = ["Row"]
    lines = [[_name(row)] for row in rows]

    def add(heading: str, cells: Sequence[str]) -> None:
        headings.append(heading)
        for line, cell in zip(lines, cells, strict=True):
            line.append(cell)

    if len({seed_count(row) for row in table.rows}) > 1 or any(
        row.count("finished") < len(row.result.runs) for row in table.rows
    ):
        add("Seeds", [_stacked(*map(escape, seed_count(row).split(", "))) for row in rows])
    if any(row.result.parameters for row in table.rows):
        add("Params", [abbreviated(row.result.parameters) for row in rows])
    for column in columns:
        rounding = Rounding.of(table, column.name)
        scores = [row.scores[column.name] for row in rows]
        arrow = r"$\uparrow$" if column.metric.goal == "max" else r"$\downarrow$"
        label = f"{escape(printable(column.metric.label))} {arrow}"
        add(label, [_score(score, rounding) for score in scores])
        if any(score.paper is not None for score in scores):
            add("Paper", [_stacked(as_published(s.paper), s.agreement or "") for s in scores])

    yield rf"\begin{{tabular}}{{@{{}}l{'c' * (len(headings) - 1)}@{{}}}}"
    yield r"\toprule"
    yield " & ".join(headings) + r" \\"
    yield r"\midrule"
    for i, (group, line) in enumerate(zip(group_starts(rows), lines, strict=True)):
        if group and i:
            yield r"\midrule"
        if group:
            yield rf"\multicolumn{{{len(headings)}}}{{@{{}}l}}{{\emph{{{escape(group)}}}}} \\"
        if i and not group:
            yield r"\addlinespace[2pt]"
        yield " & ".join(line) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}}"


def _name(row: Row) -> str:
    name = printable(row.name)
    # A character outside ASCII may be spelled out as its code point.
    if len(ascii(name)) <= LONGEST_UNWRAPPED_NAME:
        return escape(name)
    breakable = r"\allowbreak{}".join(map(escape, re.split(r"(?<=[=/])|(?<=\D\.)", name)))
    return rf"\parbox[t]{{11em}}{{\raggedright {breakable}\strut}}"


def _score(score: Score, rounding: Rounding) -> str:
    mean = _number(rounding.mean(score))
    if score.verdict == "better":
        mean = rf"\textbf{{{mean}}}"
    if score.verdict in MARKS:
        return _stacked(f"{mean}$^{{{MARKS[score.verdict]}}}$", _number(rounding.difference(score)))
    remark = score.verdict or ("" if score.reason == "no runs" else score.reason or "")
    difference = _number(rounding.difference(score))
    return _stacked(mean, ", ".join(filter(None, [difference, remark])))


def _number(text: str) -> str:
    return escape(text.replace("-", "−"))


def _stacked(first: str, *others: str) -> str:
    below = "".join(rf"\\[-2pt]{{\scriptsize {other}}}" for other in others if other)
    return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{first}{below}\end{{tabular}}" if below else first
