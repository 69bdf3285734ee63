"""The notes under a table. A brief format prints the essential ones, and a detailed one all."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ablations.analysis.flags import UNEQUAL_SHARE, listed, some_names
from ablations.analysis.power import POWER
from ablations.analysis.rounding import SURVIVORS, Rounding
from ablations.analysis.table import JudgedColumn, Table
from ablations.report.columns import judged_columns, listed_columns, with_benchmarks
from ablations.report.printable import printable

INTERACTION = "A × B is A's effect with B, less its effect without B."
INTERPOLATED = "Compute is interpolated between the baseline's sizes; ≥, ≤ and ? are beyond them."
PROVISIONAL = "Some runs have not finished, so every verdict is provisional."


def essential_notes(table: Table, columns: Sequence[JudgedColumn]) -> list[str]:
    """Besides the warnings, what a reader of these columns must not miss."""
    return list(map(printable, [*_lost_runs(table), *caveats(table, columns), *_unequal(table)]))


def all_notes(table: Table) -> list[str]:
    """Everything that belongs under the table, but for the method and the signatures."""
    columns = judged_columns(table)
    notes = [*caveats(table, columns), *_explanations(table, columns)]
    notes += [*against_paper(table, columns), *_flags(table), *_lost_runs(table)]
    return [printable(x) for x in (*notes, *table.results.notes, table.results.pointer) if x]


def against_paper(table: Table, columns: Sequence[JudgedColumn]) -> Iterator[str]:
    for column in columns:
        found = Counter(score.agreement for score in table.scores(column) if score.agreement)
        if not found:
            continue
        sides = {"agree": found["agrees"], "disagree": found["disagrees"]}
        agree, disagree = (f"{n} {verb}{'s' if n == 1 else ''}" for verb, n in sides.items())
        ranks = ""
        if column.rank_correlation is not None:
            ranks = f"; rank correlation {column.rank_correlation:.2f}"
        if interval := column.rank_interval:
            ranks += " [{:.2f}, {:.2f}]".format(*interval)
        counts = f"{agree}, {disagree}, {found['unsettled']} inconclusive"
        yield f"{column.metric.label} against the paper: {counts}{ranks}."


def caveats(table: Table, columns: Sequence[JudgedColumn]) -> list[str]:
    """What must stay with the numbers wherever they are printed."""
    others = (x for own in with_benchmarks(table)[1:] for x in _caveats(own, judged_columns(own)))
    return [*dict.fromkeys([*_caveats(table, columns), *others, *_about_sums(table)])]


def _about_sums(table: Table) -> Iterator[str]:
    covers = {
        x.covers for own in with_benchmarks(table) for y in own.rows for x in y.scores.values()
    }
    if ("examples",) in covers:
        yield "These verdicts are about the checkpoints, not the methods: other seeds may differ."
    if any(len(x.of) > 1 for own in (table, *table.settings.values()) for x in own.effects):
        yield INTERACTION
    if table.scaling and any(table.scaling.multipliers.values()):
        yield INTERPOLATED


def _caveats(table: Table, columns: Sequence[JudgedColumn]) -> Iterator[str]:
    scores = [score for column in columns for score in table.scores(column)]
    tested = [x for x in columns if any(score.p is not None for score in table.scores(x))]
    if len(table.rows) > 1 and any(row.awaits_retry for row in table.rows):
        yield (
            "A comparison with failed seeds has no verdict until they finish. Fix the cause, and "
            "run the study again."
        )
    if any(score.survivors and score.n for score in scores):
        yield f"{SURVIVORS} The mean of the seeds that did not diverge, which flatters the variant."
    for column in tested:
        names = [row.name for row in table.rows if row.scores[column.name].identical_seeds]
        if names and any(score.sd for score in table.scores(column)):
            yield (
                f"Every seed of {some_names(names)} gave the same {column.metric.label}, so they "
                "count as one run."
            )
    if any(score.reason == "other sentences" for score in scores):
        yield f"A variant that was scored on other {table.results.examples} cannot be compared."
    if any(not column.examples and not column.metric.cost for column in tested):
        yield "A verdict from seeds alone holds for this test set, and may not for another."


def _explanations(table: Table, columns: Sequence[JudgedColumn]) -> Iterator[str]:
    scores = [score for column in columns for score in table.scores(column)]
    # The table's warnings explain the other reasons for a missing verdict.
    if any(score.reason == "same as base" for score in scores):
        yield "Same as base: it computes what the baseline does, or equals it on every seed."
    if any(score.reason == "other hardware" for score in scores):
        yield "Time and memory cannot be compared across hardware or thread counts."
    if any(score.hopeless for score in scores):
        yield "An inconclusive variant stops early if its remaining seeds could not be conclusive."
    sizes = [
        f"{Rounding.of(table, column.name).plain(column.detectable)} in {column.metric.label}"
        for column in columns
        if column.detectable is not None
    ]
    if sizes:
        yield f"This table would find, {POWER:.0%} of the time, a difference of {listed(sizes)}."
    if any(score.verdict == "inconclusive" for score in scores):
        yield "Inconclusive means that these runs cannot tell, not that there is no difference."
    if listed_columns(table):
        yield "Time and memory depend on the machine and its load."


def _flags(table: Table) -> Iterator[str]:
    for row in table.rows:
        remarks = [flag.message for flag in row.flags]
        if row.twin is not None:
            remarks.insert(0, f"the same runs as '{row.twin}'")
        if remarks:
            yield f"'{row.name}': {'; '.join(remarks)}."


def _unequal(table: Table) -> Iterator[str]:
    """The flags on size, in one line."""
    unequal = {
        row.name: found
        for row in table.rows
        if (found := [x.message for x in row.flags if x.kind in ("parameters", "compute")])
    }
    if len(unequal) == 1:
        yield from (f"'{name}': {', '.join(found)}." for name, found in unequal.items())
    elif unequal:
        yield f"Parameters or compute differ by over {UNEQUAL_SHARE:.0%}: {some_names([*unequal])}."


def _lost_runs(table: Table) -> Iterator[str]:
    for row in table.rows:
        causes: dict[tuple[str, str], list[str]] = defaultdict(list)
        for run in row.result.runs:
            if run.status in ("failed", "diverged") and row.twin is None:
                cause = " ".join((run.error or "").split())
                causes[run.status, cause].append(run.id if run.seed is None else str(run.seed))
        for (status, cause), seeds in causes.items():
            which = f"{'seeds' if len(seeds) > 1 else 'seed'} {listed(seeds)}"
            yield f"'{row.name}', {which}, {status}" + (f": {cause}" if cause else ".")
