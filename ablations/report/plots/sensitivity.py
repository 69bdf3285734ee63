"""A score against the one number that some variants change."""

import math
from collections import defaultdict
from collections.abc import Iterator

from ablations.analysis.table import JudgedColumn, JudgedRow, Table
from ablations.report.columns import direction, judged_columns
from ablations.report.plots.canvas import GREY, Plot, canvas, label
from ablations.report.plots.forest import BASELINE_MARK, MARKS, legend_of_marks, mark_absence

LEAST_VALUES = 3
MOST_TICKS = 8


def sensitivity_plots(table: Table) -> Iterator[Plot]:
    sweeps: dict[str, dict[float, JudgedRow]] = defaultdict(dict)
    for row in table.rows[1:]:
        for key, value in row.result.changes.items():
            if len(row.result.changes) == 1 and type(value) in (int, float):
                sweeps[key][value] = row
    for key, rows in sweeps.items():
        if isinstance(value := table.results.base_config.get(key), int | float):
            rows[value] = table.rows[0]
        for column in judged_columns(table):
            scores = [row.scores[column.name] for row in rows.values()]
            if sum(x.mean is not None and x.comparable for x in scores) >= LEAST_VALUES:
                yield _plot(table, key, dict(sorted(rows.items())), column)


def _plot(table: Table, key: str, rows: dict[float, JudgedRow], column: JudgedColumn) -> Plot:
    figure, axes = canvas(2.9)
    kinds, means = set(), []
    for value, row in rows.items():
        score = row.scores[column.name]
        # The survivors' mean would flatter a value at which training diverges.
        if score.mean is None or score.survivors or not score.comparable:
            has_diverged = score.survivors or score.reason == "trials diverged"
            kinds |= mark_absence(axes, value, "diverged" if has_diverged else "no result")
            means.append(math.nan)
            continue
        kind = "baseline" if row is table.rows[0] else score.verdict or "no verdict"
        mark = MARKS.get(kind, BASELINE_MARK)
        axes.errorbar(value, score.mean, score.sd, markersize=5, **mark)
        kinds.add(kind)
        means.append(score.mean)
    axes.plot([*rows], means, color=GREY, linewidth=0.8, zorder=1)
    if min(rows) > 0 and max(rows) >= 8 * min(rows):
        axes.set_xscale("log")
        axes.minorticks_off()
    ticks = [*rows][:: math.ceil(len(rows) / MOST_TICKS)]
    axes.set_xticks(ticks, [f"{value:g}" for value in ticks])
    name = label(column.metric.label)
    axes.set(title=f"{name} ({direction(column)})", xlabel=label(key), ylabel="mean ± sd")
    legend_of_marks(figure, kinds)
    return Plot("sensitivity", f"{key}-{column.name}", f"{name} against {label(key)}", figure)
