"""The one sentence under an inconclusive table: what to do next, and what it will cost."""

import math
from collections.abc import Sequence
from statistics import mean

from ablations.analysis.flags import some_names
from ablations.analysis.power import MOST_SEEDS
from ablations.analysis.scores import JudgedScore
from ablations.analysis.table import JudgedColumn, JudgedRow, Table
from ablations.records.plan import full_name
from ablations.records.results import VALIDATION
from ablations.report.columns import judged_columns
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
    inconclusive = [(row, score) for row, score in scores if score.verdict == "inconclusive"]
    if reachable := [(row, score) for row, score in inconclusive if score.seeds_needed]:
        return _more_seeds(table, reachable, len(inconclusive))
    if rows := [row for row, score in inconclusive if score.obstacle == "test set too small"]:
        return _more_examples(table, rows)
    if inconclusive:
        remedy = "" if all(x.margin for x in columns) else "; a margin would allow 'equivalent'"
        names = some_names([row.name for row, _ in inconclusive])
        return f"A conclusive verdict on {names} would take over {MOST_SEEDS} seeds{remedy}."
    return None


def _more_seeds(
    table: Table, reachable: Sequence[tuple[JudgedRow, JudgedScore]], inconclusive: int
) -> str:
    # One far-off variant should not set the price of all the others.
    needs = sorted(score.seeds_needed or 0 for _, score in reachable)
    typical = needs[len(needs) // 2]
    seeds = math.ceil(SAFETY * max(need for need in needs if need <= 2 * typical))
    helped = [row for row, score in reachable if (score.seeds_needed or 0) <= seeds]
    names = {row.name for row in helped}
    names |= {full_name(row.result.against or "base", row.result.setting) for row in helped}
    added = {
        row.name: max(0, seeds - len(row.result.runs)) for row in table.rows if row.name in names
    }
    share = f"{len(helped)} of the {inconclusive}" if len(helped) < inconclusive else "the"
    gain = f"should resolve {share} inconclusive verdict{'s' if inconclusive > 1 else ''}"
    if not table.results.study_text:  # runs from elsewhere
        return f"Next: about {seeds} seeds a variant {gain}."
    looks = table.results.looks
    least = looks[0] if looks else max(2, len(table.rows[0].result.runs))
    return f"Next: --seeds {least}..{seeds} {gain}, for about {_price(table, added)}."


def _more_examples(table: Table, rows: Sequence[JudgedRow]) -> str:
    examples, names = table.results.examples, some_names([row.name for row in rows])
    text = f"More seeds cannot give a verdict on {names}; more {examples} can"
    sizes = [column.examples for column in table.columns if column.examples]
    held = table.results.base_config.get("data.hold_out")
    if held is None or table.results.split != VALIDATION:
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
