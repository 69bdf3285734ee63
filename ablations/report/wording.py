"""The sentences that say what a table measured, and how it was tested."""

from collections.abc import Iterator

from ablations.analysis.flags import listed
from ablations.analysis.table import JudgedRow, Table
from ablations.records.results import EVALUATION_SETS
from ablations.report.columns import (
    by_setting,
    judged_columns,
    shown_breakdowns,
    tested_columns,
    with_benchmarks,
)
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
        if len(groups := {column.groups for column in columns}) == 1 and None not in groups:
            parts[-1] += f" in {groups.pop():,} groups"
    if names := {name for own in by_setting(table).values() for name in own.benchmarks}:
        parts.append(f"{len(names)} {'benchmark' if len(names) == 1 else 'benchmarks'}")
    done = sorted({row.count("finished") for row in table.rows if not _is_absent(row)}) or [0]
    seeds = str(done[0]) if len(done) == 1 else f"{done[0]} to {done[-1]}"
    unit = {"seeds": "seed", "examples": "checkpoint", "settings": "run"}[table.results.unit]
    parts.append(f"{seeds} {unit}{'' if done == [1] else 's'} per variant")
    return ", ".join(parts)


def _is_absent(row: JudgedRow) -> bool:
    return row.quoted or (row.result.setting is not None and not row.result.runs)


def noise(table: Table, with_tests: bool = False) -> str:
    """What the verdicts cover; empty if there are none."""

    def by(test: str) -> str:
        return f" ({test})" if with_tests else ""

    tested, unit = tested_columns(table), table.results.unit
    averages = [x for _, x in shown_breakdowns(table) if any(y.covers for y in x.average.values())]
    if unit == "settings" and averages:
        return f"the choice of {averages[0].over}{by('paired t')}, but not of seeds"
    if not tested:
        return ""
    grouped = " of whole groups" if any(column.groups for column in tested) else ""
    examples = f"test {table.results.examples}{by('paired bootstrap' + grouped)}"
    if unit == "examples":
        return f"{examples}, but not of seeds"
    # A metric may have values for each example on one benchmark, and not on another.
    each = [own for x in by_setting(table).values() for own in with_benchmarks(x)]
    columns = [column for own in each for column in tested_columns(own)]
    seeds_only = [*dict.fromkeys(x.metric.label for x in columns if not x.examples)]
    if not any(column.examples for column in columns):
        return f"seeds{by('moderated t')}"
    alone = f"; for {listed(seeds_only)}, of seeds alone" if seeds_only else ""
    return f"seeds{by('moderated t')} and {examples}{alone}"


def sums(table: Table) -> Iterator[str]:
    """How the Averages, effects and trends were tested."""
    if averages := [x for _, x in shown_breakdowns(table) if x.average]:
        over = listed([*dict.fromkeys(x.over for x in averages)])
        text = f"The Average is the unweighted mean over the {over}"
        if table.results.unit == "seeds":
            text += ", taken within each seed"
        yield f"{text}. It is corrected over the variants."
    if any(own.effects for own in (table, *table.settings.values())):
        yield "Each metric's main effects and two-way interactions are corrected together."
    if table.scaling:
        yield (
            "A trend is the least-squares slope of the difference against "
            f"{table.scaling.against}, corrected over the variants."
        )


def method(table: Table) -> str:
    sentences = ["Mean ± standard deviation over seeds."] if table.results.unit == "seeds" else []
    tested = tested_columns(table)
    if covered := noise(table, with_tests=True):
        sentences += [
            f"Δ is the difference from {references(table)}; its interval covers the noise of "
            f"{covered}. Verdicts use p < 0.05, Holm-corrected over {family(table)}.",
            *sums(table),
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
        ways.append("'all' in a 'without' variant")
    if others - {"all"}:
        ways.append("the variant above in a cumulative one")
    return printable(", or from ".join(ways))


def family(table: Table) -> str:
    """What Holm's correction covers."""
    if table.results.unit == "settings":
        return "the variants"
    overs = dict.fromkeys(x.over for _, x in shown_breakdowns(table) if len(x.columns) > 1)
    if overs.keys() - {"benchmarks"} or (overs and not table.columns):
        return f"all the variants and {listed([*overs])} together"
    own = f"the variants of each metric{' and setting' if table.settings else ''}"
    return f"{own}, and over all the variants and benchmarks together" if overs else own


def signatures(table: Table) -> list[str]:
    columns = [column for own in with_benchmarks(table) for column in judged_columns(own)]
    return [*{printable(f"{x.metric.label}: {x.signature}"): 0 for x in columns if x.signature}]
