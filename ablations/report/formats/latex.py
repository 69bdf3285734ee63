"""The table as papers print it: the best in bold, and a star for a significant difference."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from ablations.analysis.rounding import SURVIVORS
from ablations.analysis.scores import SIGNIFICANT, JudgedScore
from ablations.analysis.table import JudgedColumn, Table
from ablations.report import wording
from ablations.report.columns import direction, main_average
from ablations.report.formats.tex_escape import escape
from ablations.report.model import (
    BreakdownCells,
    TableCell,
    TableLine,
    TableModel,
    VariantLines,
    aside,
    group_starts,
    paper_column,
)
from ablations.report.notes import PROVISIONAL, essential_notes
from ablations.report.numbers import abbreviated
from ablations.report.panels import Field, Panel, claim_panels
from ablations.report.sheets import Sheet
from ablations.report.summaries import contrast_panels

PREAMBLE = "% Needs \\usepackage{booktabs}; with graphicx, a wide table shrinks to fit.\n"
ROWS_PER_FLOAT = 30
SCORES_PER_FLOAT = 4
BENCHMARKS_PER_FLOAT = 8
SCORE_ALIGNMENT = r"r@{\hspace{1.3em}}"
LONGEST_UNWRAPPED_NAME = 32
DIFFERENCE = r"$\Delta$ [$\geq$95\%]"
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
    floats = []
    if (model := sheet.model) is None:
        for n, panel in enumerate(sheet.panels):
            title = panel.title if n else f"{sheet.title}: {sheet.scope}. {panel.title}"
            floats.append((escape(title.strip()), _plain_tabular(panel)))
        return _floats(floats, label, sheet.notes)
    table, step = model.table, max(1, SCORES_PER_FLOAT // len(model.settings))
    replaced = main_average(table) or (model.breakdowns and not model.columns)
    for left in () if replaced and not details else range(0, max(len(model.columns), 1), step):
        for top in range(0, len(model.variants), ROWS_PER_FLOAT):
            columns = model.columns[left : left + step]
            variants = model.variants[top : top + ROWS_PER_FLOAT]
            cells = list(_columns(model, variants, columns, details))
            lines = [variant.first for variant in variants]
            scores = [score for column in columns for score in table.scores(column)]
            margins = ", ".join(f"{x.margin} {x.metric.label}" for x in columns if x.margin)
            caption = _caption(table, scores, margins) if not top else _continued(table)
            floats.append((caption, list(_tabular(cells, _breaks(lines, len(cells))))))
    for own in model.breakdowns:
        floats += _breakdown_floats(model, own, details)
    for panel in contrast_panels(model):
        caption = f"{sheet.title}. {panel.title}. {panel.legend}".strip()
        floats.append((escape(caption), _plain_tabular(panel)))
    for scorecard in claim_panels(table)[:1]:
        floats.append((f"{escape(sheet.title)}: claims.", _plain_tabular(scorecard)))
    method = [wording.method(table), *table.results.notes, *wording.signatures(table)]
    return _floats(floats, label, method if details else [])


def notes_left_out(sheet: Sheet) -> list[str]:
    """They are for the author, like the warnings, and not for the paper's readers."""
    if (model := sheet.model) is None:
        return []
    provisional = [PROVISIONAL] if model.table.runs_to_go else []
    return [*provisional, *essential_notes(model.table, model.columns)]


def _breakdown_floats(
    model: TableModel, own: BreakdownCells, details: bool
) -> Iterator[tuple[str, list[str]]]:
    """The Average stands after the last of the columns."""

    def scores(heading: str, cells: Sequence[TableCell]) -> _Cells:
        return _Cells(escape(heading), list(map(_score, cells)), None, SCORE_ALIGNMENT)

    last = (
        [scores(f"Average ({own.aside})" if own.aside else "Average", own.average)]
        if own.average
        else []
    )
    if details and own.average:
        last.append(_Cells(DIFFERENCE, [_number(x.difference) for x in own.average], None, "r"))
    about = f"{own.title} ({direction(own.breakdown)})."
    if outcomes := own.outcomes:
        initials = "/".join(outcome[0].upper() for outcome in outcomes)
        last.append(_Cells(initials, [cell.tally for cell in own.average]))
        about += f" {initials} counts the {own.breakdown.over}: {', '.join(outcomes)}."
    if own.average and len(own.breakdown.averaged) < len(own.columns):
        about += f" The Average is over {', '.join(own.breakdown.averaged)}."
    margin = str(own.breakdown.margin or "each column's margin")
    caption = _caption(model.table, [cell.score for cell in own.cells], margin, about)
    each = [scores(heading, cells) for heading, cells in own.columns.items()]
    step = -(-len(each) // -(-len(each) // BENCHMARKS_PER_FLOAT))  # floats of even width
    for left in range(0, len(each), step):
        columns = [*_names(model, model.first_lines), *each[left : left + step]]
        columns += last if left + step >= len(each) else []
        for top in range(0, len(model.variants), ROWS_PER_FLOAT):
            rows = slice(top, top + ROWS_PER_FLOAT)
            part = [_Cells(x.heading, x.cells[rows], None, x.align) for x in columns]
            tabular = _tabular(part, _breaks(model.first_lines[rows], len(part)))
            yield _continued(model.table) if left or top else caption, list(tabular)


def _plain_tabular(panel: Panel) -> list[str]:
    def column(field: Field) -> _Cells:
        align = "r" if field.numeric else "p{24em}" if max(map(len, field.cells)) > 50 else "l"
        cells = list(map(_number if field.numeric else escape, field.cells))
        return _Cells(escape(field.full_heading), cells, None, align)

    return list(_tabular(list(map(column, panel.fields)), {}))


def _floats(floats: Sequence[tuple[str, Iterable[str]]], label: str, notes: Sequence[str]) -> str:
    """The notes stand under the first."""
    text = " ".join(map(escape, notes)).replace(r"\textbar{}", r"\textbar\allowbreak{}")
    under = rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize\raggedright {text}}}"
    blocks = [
        [
            r"\begin{table}[htbp]",
            r"\centering",
            rf"\caption{{{caption}}}",
            rf"\label{{{label}{f'-{n + 1}' if n else ''}}}",
            r"\smallskip\small\setlength{\tabcolsep}{4pt}",
            r"\sbox0{%",
            *tabular,
            FIT_TO_LINE,
            *([under] if notes and not n else []),
            r"\end{table}",
        ]
        for n, (caption, tabular) in enumerate(floats)
    ]
    return PREAMBLE + "\n\n".join(map("\n".join, blocks)) + "\n"


def _continued(table: Table) -> str:
    return f"{escape(table.title)}, continued."


def _caption(table: Table, scores: Sequence[JudgedScore], margins: str, about: str = "") -> str:
    """All that a reader needs to read the cells."""
    margins, has_sd = escape(margins), any(score.sd is not None for score in scores)
    sentences = [
        escape(f"{table.title}: {wording.scope(table)}. {about}".strip()),
        r"Mean $\pm$ sd over seeds; the best in bold." if has_sd else "The best in bold.",
    ]
    if any(score.p is not None for score in scores):
        against = escape(wording.references(table))
        sentences.append(rf"$^{{*}}$\,Differs from {against} ($p < 0.05$, Holm).")
        sentences.append(escape(f"The test covers the noise of {wording.noise(table)}."))
    if any(score.survivors and score.n for score in scores):
        sentences.append(escape(f"{SURVIVORS} The mean of the seeds that did not diverge."))
    if not all(score.comparable for score in scores):
        sentences.append("A score in parentheses cannot be compared with the baseline's.")
    if any(score.verdict == "equivalent" for score in scores):
        sentences.append(rf"$^{{=}}$\,Equivalent within {margins}.")
    if any(score.within_margin and score.verdict in SIGNIFICANT for score in scores):
        sentences.append(rf"$^{{*=}}$\,Better or worse, within the margin of {margins}.")
    if any(row.quoted for row in table.rows):
        sentences.append("Quoted rows are published figures, not our runs.")
    if any(row.result.tuned for row in table.rows):
        sentences.append("Variants were tuned separately, on validation data.")
    return " ".join(sentences)


def _names(model: TableModel, lines: Sequence[TableLine]) -> Iterator[_Cells]:
    yield _Cells("", [_name(line.name) for line in lines], None, "l")
    for part in dict.fromkeys(part for line in model.lines for part in line.row.result.parts):
        yield _Cells(escape(part), [TICK if part in x.row.result.parts else "" for x in lines])


def _columns(
    model: TableModel,
    variants: Sequence[VariantLines],
    columns: Sequence[JudgedColumn],
    details: bool,
) -> Iterator[_Cells]:
    firsts = [variant.first for variant in variants]
    yield from _names(model, firsts)
    for setting in model.settings:
        lines = [variant.get(setting) for variant in variants]
        if not model.has_even_seeds:
            yield _Cells("Seeds", [line.seeds if line else "" for line in lines], setting)
        if setting is None and any(line.row.result.parameters for line in model.lines):
            yield _Cells(
                "Params", [abbreviated(x.row.result.parameters) for x in firsts], None, "r"
            )
        for column in columns:
            cells = [line.cells[column.name] if line else TableCell() for line in lines]
            arrow = r"$\uparrow$" if column.metric.goal == "max" else r"$\downarrow$"
            heading = f"{escape(column.metric.label)} {arrow}"
            heading += f" ({aside(cells)})" if aside(cells) else ""
            yield _Cells(heading, list(map(_score, cells)), setting, SCORE_ALIGNMENT)
            if details:
                differences = [_number(cell.difference) for cell in cells]
                yield _Cells(DIFFERENCE, differences, setting, "r")
            if any(cell.paper for cell in cells):
                heading, figures = paper_column(cells)
                heading = "Paper" if heading == "paper" else r"Paper's $\Delta$"
                yield _Cells(heading, list(map(_number, figures)), setting, "r")
    for column in columns if model.table.settings else ():
        heading = escape(column.metric.label) if len(columns) > 1 else "Finding"
        yield _Cells(heading, [line.cells[column.name].across for line in firsts], None, "l")


def _score(cell: TableCell) -> str:
    score, text = cell.score, _number(cell.mean_sd)
    if cell.best:
        text = rf"\textbf{{\boldmath {text}}}"
    if not score.comparable:
        return f"({text})"
    mark = ("*" if score.verdict in SIGNIFICANT else "") + ("=" if score.within_margin else "")
    return rf"{text}\rlap{{$^{{{mark}}}$}}" if mark else text


def _tabular(columns: Sequence[_Cells], breaks: Mapping[int, Sequence[str]]) -> Iterator[str]:
    """`breaks` stand before the lines with those numbers."""
    yield rf"\begin{{tabular}}{{@{{}}{''.join(column.align for column in columns)}}}"
    yield r"\toprule"
    if any(column.setting for column in columns):
        spans, rules, start = [], [], 1
        for setting, spanned in groupby(columns, key=lambda column: column.setting):
            width = len(list(spanned))
            spans.append(rf"\multicolumn{{{width}}}{{c}}{{{escape(setting or '')}}}")
            if setting is not None:
                rules.append(rf"\cmidrule(lr){{{start}-{start + width - 1}}}")
            start += width
        yield " & ".join(spans) + r" \\"
        yield " ".join(rules)
    yield " & ".join(column.heading for column in columns) + r" \\"
    yield r"\midrule"
    for i, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        yield from breaks.get(i, ())
        yield " & ".join(cells) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}}"


def _breaks(lines: Sequence[TableLine], width: int) -> dict[int, list[str]]:
    """The rules and headings between groups of variants."""
    breaks = defaultdict(list)
    for i, (group, line) in enumerate(zip(group_starts(lines), lines, strict=True)):
        if i and (group or (line.name == "all" and line.row.result.parts)):
            breaks[i].append(r"\midrule")
        if group:
            breaks[i].append(rf"\multicolumn{{{width}}}{{@{{}}l}}{{\emph{{{escape(group)}}}}} \\")
    return breaks


def _name(name: str) -> str:
    # A character outside ASCII may be spelled out as its code point.
    if len(ascii(name)) <= LONGEST_UNWRAPPED_NAME:
        return escape(name)
    breakable = r"\allowbreak{}".join(map(escape, re.split(r"(?<=[=/])|(?<=\D\.)", name)))
    return rf"\parbox[t]{{14em}}{{\raggedright {breakable}\strut}}"


def _number(text: str) -> str:
    return escape(text.replace("-", "−"))
