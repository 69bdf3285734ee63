"""Columns that belong side by side: their one family of tests, and their Average."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median_low
from typing import Literal

from ablations.analysis.flags import listed, some_names
from ablations.analysis.samples import SampledColumn, SampledStudy
from ablations.analysis.scores import JudgedScore
from ablations.analysis.sums import ColumnSum, has_scores
from ablations.analysis.verdicts import analyse, correct
from ablations.records.margins import Margin
from ablations.records.plan import full_name
from ablations.records.results import Metric
from lightning_modules.errors import InputError

AVERAGE = "average"
"""The name of an Average over metrics."""
DOMINATING = 5
"""A column's scale dominates if it is this many times that of a typical other column."""

Over = Literal["settings", "benchmarks", "metrics"]
Scores = Mapping[str, JudgedScore]
"""By variant, the baseline first."""
Judged = Mapping[SampledColumn, Scores]


@dataclass(frozen=True)
class ColumnGroup:
    metric: Metric
    over: Over
    columns: Mapping[str, SampledColumn]
    """By heading."""

    @property
    def averaged(self) -> dict[str, SampledColumn]:
        """Those that the baseline has; or none, if that is fewer than two."""
        found = {k: x for k, x in self.columns.items() if has_scores(x, x.results.rows[0].name)}
        return found if len(found) > 1 else {}

    @property
    def margin(self) -> Margin | None:
        margins = [column.margin for column in self.columns.values()]
        return margins[0] if all(x == margins[0] for x in margins) else None

    def mean(self) -> ColumnSum:
        columns = [*self.averaged.values()]
        return ColumnSum(dict.fromkeys(columns, 1 / len(columns)), columns[0].results.unit)


@dataclass(frozen=True)
class Breakdown:
    """The table that papers print: a line for each variant, and a column for each benchmark."""

    metric: Metric
    over: Over
    margin: Margin | None
    columns: Mapping[str, Scores]
    """By heading. A column lacks the variants that have no row there."""
    averaged: Sequence[str] = ()
    average: Scores = field(default_factory=dict)
    warnings: Sequence[str] = ()


def column_groups(study: SampledStudy) -> list[ColumnGroup]:
    """One for each metric that benchmarks have, and those that `average` asks for."""
    found: dict[tuple[Over, str], dict[str, SampledColumn]] = defaultdict(dict)
    if study.results.average:
        for setting, own in study.settings.items():
            for name, column in own.columns.items():
                found["settings", name][setting] = column
            for benchmark, scored in own.benchmarks.items():
                for name, column in scored.columns.items():
                    if name not in own.columns:
                        found["benchmarks", name][full_name(benchmark, setting)] = column
        for column in study.columns.values():
            if not column.metric.cost and not column.metric.extra:
                found["metrics", AVERAGE][column.metric.label] = column
    for benchmark, scored in study.benchmarks.items():
        for name, column in scored.columns.items():
            found["benchmarks", name][benchmark] = column
    groups = []
    for (over, name), columns in found.items():
        metric = next(iter(columns.values())).metric
        if len(goals := {x.metric.goal: heading for heading, x in columns.items()}) > 1:
            raise InputError(
                f"Higher is better in {goals['max']} and lower in {goals['min']}, so they have no "
                "Average."
            )
        if over == "metrics":
            metric = Metric(name, "score", metric.goal)
        groups.append(ColumnGroup(metric, over, columns))
    return groups


def judge_columns(study: SampledStudy) -> dict[SampledColumn, Scores]:
    """The columns of a group are corrected together, and any other on its own."""
    judged: dict[SampledColumn, Scores] = {}
    for family in _families(study):
        if family[0] in judged:  # in the family of an Average over all the settings
            continue
        tests = []
        for x in family:
            samples = {(i, x.results.evaluation_set): own for i, own in x.seeds.items()}
            unit = "seeds" if x.results.unit == "settings" else x.results.unit
            tests += analyse(
                x.metric, samples, [*x.tests.values()], x.margin, x.results.looks, unit
            )
        verdicts = iter(correct(tests, family[0].metric, family[0].results.looks))
        judged |= {x: x.by_variant([next(verdicts) for _ in x.tests]) for x in family}
    return judged


def _families(study: SampledStudy) -> Iterator[list[SampledColumn]]:
    yield from ([*group.columns.values()] for group in column_groups(study))
    yield from ([column] for column in study.columns.values())
    for own in study.settings.values():
        yield from _families(own)


def break_down(study: SampledStudy, judged: Judged) -> list[Breakdown]:
    return [_breakdown(group, judged) for group in column_groups(study)]


def _breakdown(group: ColumnGroup, judged: Judged) -> Breakdown:
    columns = {heading: judged[column] for heading, column in group.columns.items()}
    breakdown = Breakdown(group.metric, group.over, group.margin, columns)
    if not (averaged := group.averaged):
        return breakdown
    rows = (row for x in averaged.values() for row in x.results.rows if row.runs or not row.paper)
    baseline, *variants = {row.name: row for row in rows}.values()
    mean = group.mean()
    questions = [{row.name: 1.0, row.against or baseline.name: -1.0} for row in variants]
    verdicts = mean.judge(group.metric, questions, group.margin)
    average = {baseline.name: mean.describing(JudgedScore(), baseline.name)}
    for row, score in zip(variants, verdicts, strict=True):
        if score.covers:
            own = [columns[heading][row.name] for heading in averaged]
            score = replace(score, tally=_tally(own, score, group))
        average[row.name] = mean.describing(score, row.name)
    breakdown = replace(breakdown, averaged=[*averaged], average=average)
    return replace(breakdown, warnings=[] if group.metric.cost else [*_warnings(breakdown)])


def _tally(own: Sequence[JudgedScore], average: JudgedScore, group: ColumnGroup) -> dict[str, int]:
    """Single runs have no verdicts, so they win or lose by their scores alone."""
    if "settings" in average.covers:
        gains = [(x.delta or 0) * (1 if group.metric.goal == "max" else -1) for x in own]
        wins, losses = sum(x > 0 for x in gains), sum(x < 0 for x in gains)
        return {"wins": wins, "losses": losses, "ties": len(own) - wins - losses}
    found = Counter[str | None](score.verdict for score in own)
    verdicts = ["better", "worse"]
    if any(column.margin for column in group.columns.values()):
        verdicts.append("equivalent")
    tally = {verdict: found[verdict] for verdict in verdicts}
    return tally | {"inconclusive": len(own) - sum(tally.values())}


def _warnings(breakdown: Breakdown) -> Iterator[str]:
    what = "Average" if breakdown.over == "metrics" else f"Average of {breakdown.metric.label}"
    if left_out := [name for name in breakdown.columns if name not in breakdown.averaged]:
        yield f"The {what} leaves out {listed(left_out)}, where the baseline has no score."
    if names := [name for name, x in breakdown.average.items() if x.reason == "missing scores"]:
        yield f"Some of the {breakdown.over} have no score for {some_names(names)}: no {what}."
    scales = {
        name: max(abs(score.mean or 0) for score in breakdown.columns[name].values())
        for name in breakdown.averaged
    }
    typical = median_low(scales.values())
    if typical and (large := [name for name, x in scales.items() if x > DOMINATING * typical]):
        yield f"The scale of {listed(large)} dominates the {what}: its scores are far larger."
