"""Verdicts on claims whose tests were declared before the runs.

A test reads its verdict from the whole table, with the variant that it is against as the baseline,
so it is corrected for all the table's variants. A claim is supported if all its tests are, and
contradicted if any is.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from ablations.analysis.holm import ALPHA
from ablations.analysis.measurements import SOURCE_WORDS
from ablations.analysis.rounding import Rounding
from ablations.analysis.scores import JudgedScore
from ablations.analysis.table import Table, build_table
from ablations.records.plan import full_name
from ablations.records.results import (
    GROUPS,
    ClaimResult,
    Counts,
    Evidence,
    Metric,
    RunResult,
    StudyResults,
    Support,
)
from ablations.study.schema import Claim, Test


def _on_long_sentences(run: RunResult, metric: Metric, words: int) -> RunResult:
    counts = run.counts() if run.status == "finished" else {}
    if metric.from_counts is None or metric.name not in counts:
        return replace(run, metrics={})
    long = counts[SOURCE_WORDS][:, 0] > words
    kept: Counts = counts[metric.name][long]
    groups = {GROUPS: counts[GROUPS][long]} if GROUPS in counts else {}
    scores = {metric.name: float(metric.from_counts(kept.sum(0)))} if len(kept) > 1 else {}
    return replace(run, metrics=scores, counts=partial(dict, {metric.name: kept} | groups))


def _table(results: StudyResults, against: str | None, name: str, longer_than: int | None) -> Table:
    """With every variant against one; or for None, each against its own."""
    metric = next(metric for metric in results.metrics if metric.name == name)
    rows = sorted(results.rows, key=lambda row: row.name != against)
    if against is not None:
        is_base = rows[0] is results.rows[0]
        rows = [
            replace(row, against=None, computes_the_base=row.computes_the_base and is_base)
            for row in rows
        ]
    if longer_than is not None:
        rows = [
            replace(
                row,
                runs=[_on_long_sentences(run, metric, longer_than) for run in row.runs],
                paper={},  # published figures are of all the sentences
            )
            for row in rows
        ]
    return build_table(replace(results, rows=rows, metrics=[metric], benchmarks={}, average=False))


def support(score: JudgedScore, expected: str) -> Support:
    p = {"equivalent": score.p_equivalent, "not worse": score.p_not_worse}
    if score.reason == "same as base":
        return "supported" if expected in p else "contradicted"
    if score.verdict == expected or (
        expected == "not worse" and score.verdict in ("better", "equivalent")
    ):
        return "supported"
    if (within := p.get(expected)) is not None and within < ALPHA:
        return "supported"
    if score.low is None or score.high is None or score.verdict == "inconclusive":
        return "inconclusive"
    if expected in p:
        # A significant difference that may yet be within the margin refutes no sameness.
        may_hold = min(abs(score.low), abs(score.high)) < (score.margin or 0)
    else:
        # The published difference may itself be smaller than the margin.
        published = score.paper_delta if score.verdict == "equivalent" else None
        may_hold = published is not None and score.low <= published <= score.high
    return "inconclusive" if may_hold else "contradicted"


def _evidence(
    test: Test, results: StudyResults | None, table_of: Callable[..., Table], where: str | None
) -> Evidence:
    subject = full_name(f"'{test.row}' against '{test.against}'", where)
    rows = {row.name: row for row in results.rows} if results else {}
    if results is None or not {test.row, test.against} <= set(rows):
        return Evidence(f"{subject}: not run", "inconclusive")
    label = next((metric.label for metric in results.metrics if metric.name == test.metric), None)
    if label is None:
        return Evidence(f"{subject}: only benchmarks have {test.metric}", "inconclusive")
    if test.longer_than is not None:
        label += f" beyond {test.longer_than} words"
    as_in_the_table = test.against == (rows[test.row].against or results.rows[0].name)
    table = table_of(None if as_in_the_table else test.against, test.metric, test.longer_than)
    score = next(row for row in table.rows if row.name == test.row).scores[test.metric]
    found = score.in_words or "no runs"
    if score.low is not None:
        found = f"{Rounding.of(table, test.metric).difference(score)}, {found}"
    finding = f"{subject}, expected {test.expect} in {label}: {found}"
    return Evidence(finding, support(score, test.expect))


def undecided(claims: Sequence[Claim], results: StudyResults) -> list[Test]:
    """The tests of one setting that more seeds could still decide, in claims not yet refuted."""
    table_of = cache(partial(_table, results))
    waiting = []
    for claim in claims:
        verdicts = [_evidence(test, results, table_of, None).verdict for test in claim.tests]
        if "contradicted" not in verdicts:
            waiting += [
                x for x, y in zip(claim.tests, verdicts, strict=True) if y == "inconclusive"
            ]
    return waiting


def judge_claims(
    claims: Sequence[Claim],
    studies: Mapping[str | None, StudyResults],
    computed: Mapping[str, tuple[bool | None, str]],
) -> list[ClaimResult]:
    """`studies` holds the study's own results under None. A test must hold in every setting."""
    settings: dict[str | None, Mapping[str | None, StudyResults]] = {
        name: dict([*study.settings.items()]) or {None: study} for name, study in studies.items()
    }
    tables = cache(lambda study, setting, *test: _table(settings[study][setting], *test))
    judged = []
    for claim in claims:
        evidence = [
            _evidence(test, results, partial(tables, claim.study, setting), setting)
            for test in claim.tests
            for setting, results in settings.get(claim.study, {None: None}).items()
        ]
        if claim.computed:
            holds, finding = computed.get(claim.computed, (None, "not computed yet"))
            verdict: Support = (
                "inconclusive" if holds is None else "supported" if holds else "contradicted"
            )
            evidence.append(Evidence(finding, verdict))
        found = {x.verdict for x in evidence}
        order: tuple[Support, ...] = ("contradicted", "inconclusive", "supported")
        judged.append(ClaimResult(claim.says, next(x for x in order if x in found), evidence))
    return judged
