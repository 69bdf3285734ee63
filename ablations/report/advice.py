"""The one sentence under an inconclusive table: what to do next, and what it will cost."""

import math
from collections.abc import Sequence
from statistics import mean

from ablations.analysis.flags import some_names
from ablations.analysis.power import MOST_SEEDS
from ablations.analysis.scores import JudgedScore
from ablations.analysis.table import JudgedColumn, JudgedRow, Table
from ablations.records.plan import full_name, own_name
from ablations.records.results import VALIDATION
from ablations.report.columns import judged_columns, main_average
from ablations.report.numbers import duration
from lightning_modules.data.readers.records import counted

SAFETY = 1.5
"""The seeds that a variant needs give it an even chance, so more are advised."""


def _asked_columns(table: Table) -> list[JudgedColumn]:
    """The metrics that the study is about."""
    if settle := table.picked or table.results.settle:
        return [column for column in table.columns if column.name in settle]
    judged = judged_columns(table)
    return [column for column in judged if column.margin is not None] or judged[:1]


def next_step(table: Table) -> str | None:
    if waiting := table.runs_to_go:
        then = " for this analysis" if table.results.looks else ""
        return (
            f"Unfinished, so every verdict is provisional: {counted(waiting, 'run')} to go{then}."
        )
    columns = _asked_columns(table)
    scores = [(row, row.scores[column.name]) for row in table.rows for column in columns]
    if averages := main_average(table):
        asked = [x for x in averages if x.metric.name in {y.name for y in columns}] or averages[:1]
        named = [(row, _variant(row)) for row in table.rows]
        scores = [(row, x.average[name]) for row, name in named for x in asked if name in x.average]
    # More seeds are no advice to someone who compares checkpoints or single runs.
    inconclusive = [x for x in scores if x[1].verdict == "inconclusive" and "seeds" in x[1].covers]
    if reachable := [(row, score) for row, score in inconclusive if score.seeds_needed]:
        return _more_seeds(table, reachable, _count(inconclusive))
    if rows := [row for row, score in inconclusive if score.obstacle == "test set too small"]:
        return _more_examples(table, rows)
    if inconclusive:
        remedy = "" if all(x.margin for x in columns) else "; a margin would allow 'equivalent'"
        names = _names(table, [row for row, _ in inconclusive])
        return f"A conclusive verdict on {names} would take over {MOST_SEEDS} seeds{remedy}."
    return None


def _variant(row: JudgedRow) -> str:
    return own_name(row.name, row.result.setting)


def _names(table: Table, rows: Sequence[JudgedRow]) -> str:
    return some_names([_variant(row) if table.results.average else row.name for row in rows])


def _count(scores: Sequence[tuple[JudgedRow, JudgedScore]]) -> int:
    """A variant's rows in all the settings share one Average."""
    return len({id(score) for _, score in scores})


def _more_seeds(
    table: Table, reachable: Sequence[tuple[JudgedRow, JudgedScore]], inconclusive: int
) -> str:
    # One far-off variant should not set the price of all the others.
    needs = sorted(score.seeds_needed or 0 for _, score in reachable)
    typical = needs[len(needs) // 2]
    seeds = math.ceil(SAFETY * max(need for need in needs if need <= 2 * typical))
    within = [(row, score) for row, score in reachable if (score.seeds_needed or 0) <= seeds]
    helped = [row for row, _ in within]
    names = {row.name for row in helped}
    names |= {full_name(row.result.against or "base", row.result.setting) for row in helped}
    added = {
        row.name: max(0, seeds - len(row.result.runs)) for row in table.rows if row.name in names
    }
    share = f"{_count(within)} of the {inconclusive}" if _count(within) < inconclusive else "the"
    gain = f"should resolve {share} inconclusive verdict{'s' if inconclusive > 1 else ''}"
    if not table.results.study_text:  # runs from elsewhere
        return f"Next: about {seeds} seeds a variant {gain}."
    looks = table.results.looks
    least = looks[0] if looks else max(2, len(table.rows[0].result.runs))
    return f"Next: --seeds {least}..{seeds} {gain}, for about {_price(table, added)}."


def _more_examples(table: Table, rows: Sequence[JudgedRow]) -> str:
    examples, names = table.results.examples, _names(table, rows)
    text = f"More seeds cannot give a verdict on {names}; more {examples} can"
    sizes = [column.examples for column in table.columns if column.examples]
    held = table.results.base_config.get("data.hold_out")
    if held is None or not sizes or table.results.split != VALIDATION:
        return f"{text}: four times as many halve their noise."
    again = _price(table, {row.name: len(row.result.runs) for row in table.rows if not row.twin})
    return f"{text}: --set data.hold_out={held + 3 * sizes[0]} halves their noise, for {again}."


def _price(table: Table, runs: dict[str, int]) -> str:
    seconds = 0.0
    for row in table.rows:
        took = [run.metrics["seconds"] for run in row.result.runs if "seconds" in run.metrics]
        seconds += runs.get(row.name, 0) * mean(took or [0])
    time = f" ({duration(seconds)} of one worker)" if seconds >= 1 else ""
    return counted(sum(runs.values()), "run") + time
