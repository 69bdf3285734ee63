"""A line per variant over sentence length."""

from collections.abc import Iterator

import numpy as np

from ablations.analysis.table import Table
from ablations.report.columns import judged_columns
from ablations.report.plots.canvas import Plot, label
from ablations.report.plots.labels import row_labels
from ablations.report.plots.lines import LEGEND_LABEL, LINES, THIN, groups, line_canvas


def length_plots(table: Table) -> Iterator[Plot]:
    bins = table.length_bins
    if len(bins) < 2:
        return
    short = row_labels(table, LEGEND_LABEL)
    for column in judged_columns(table):
        name = label(column.metric.label)
        rows = [
            row
            for row in table.rows
            if column.name in row.by_length
            and row.twin is None
            and row.scores[column.name].comparable
        ]
        marks = [" †" if row.scores[column.name].survivors else "" for row in rows]
        for group in groups(range(len(rows))):
            names = [short[rows[i].name] + marks[i] for i in group]
            figure, [axes] = line_canvas(names)
            for i, line in zip(group, LINES, strict=False):
                axes.plot(np.array(rows[i].by_length[column.name], dtype=float), **line, **THIN)
            axes.set_xticks(range(len(bins)), [f"{b.label}\n({b.sentences})" for b in bins])
            axes.set(title=name, xlabel="source words (sentences)")
            yield Plot("length", column.name, f"{name} by sentence length", figure)
