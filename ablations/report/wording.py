"""The sentences that say what a table measured, and how it was tested."""

from ablations.analysis.flags import listed
from ablations.analysis.table import Table
from ablations.records.results import EVALUATION_SETS
from ablations.report.columns import by_setting, judged_columns, tested_columns
from ablations.report.printable import printable

INTERVALS = (
    "Intervals are corrected as the verdicts are, so their level is 95% or more, and one excludes "
    "0 exactly when the verdict is better or worse."
)


def scope(table: Table) -> str:
    """Such as `validation split, 1,014 sentences, 3 seeds per variant`."""
    parts = []
    if name := table.results.split:
        parts.append(EVALUATION_SETS.get(name, printable(name)))
    columns = [column for own in by_setting(table).values() for column in own.columns]
    if sizes := sorted({column.examples for column in columns if column.examples}):
        span = f"{sizes[0]:,} to " if len(sizes) > 1 and table.settings else ""
        examples = table.results.examples
        parts.append(f"{span}{sizes[-1]:,} {examples.removesuffix('s' if sizes == [1] else '')}")
    done = sorted({row.count("finished") for row in table.rows if not row.quoted}) or [0]
    seeds = str(done[0]) if len(done) == 1 else f"{done[0]} to {done[-1]}"
    parts.append(f"{seeds} {'seed' if done == [1] else 'seeds'} per variant")
    return ", ".join(parts)


def method(table: Table) -> str:
    sentences = ["Mean ± standard deviation over seeds."]
    if tested := tested_columns(table):
        seeds_only = [column.metric.label for column in tested if not column.examples]
        noise = "seeds (moderated t)"
        if len(seeds_only) < len(tested):
            noise += f" and test {table.results.examples} (paired bootstrap)"
            noise += f"; for {listed(seeds_only)}, of seeds alone" if seeds_only else ""
        sentences += [
            f"Δ is the difference from {references(table)}; its interval covers the noise of "
            f"{noise}. Verdicts use p < 0.05, Holm-corrected over {family(table)}.",
            INTERVALS,
        ]
    if tested and (looks := table.results.looks):
        sentences.append(
            f"Testing was sequential, at {listed(list(map(str, looks)))} seeds; p and the "
            "intervals allow for every interim analysis."
        )
    if logs := [column.metric.label for column in tested if column.metric.log]:
        sentences.append(f"Tested as a logarithm: {listed(logs)}.")
    return printable(" ".join(sentences))


def references(table: Table) -> str:
    """What the variants are tested against."""
    others = {row.result.against for row in table.rows} - {None}
    first = next(iter(by_setting(table).values())).rows[0].name
    ways = ["the baseline" if first == "base" else f"'{first}'"]
    if "all" in others:
        ways.append("'all' in a 'without' row")
    if others - {"all"}:
        ways.append("the row above in a cumulative one")
    return printable(", or from ".join(ways))


def family(table: Table) -> str:
    """What Holm's correction covers."""
    return f"the variants of each metric{' and setting' if table.settings else ''}"


def signatures(table: Table) -> list[str]:
    columns = judged_columns(table)
    return [printable(f"{x.metric.label}: {x.signature}") for x in columns if x.signature]
