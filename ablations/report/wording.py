"""The sentences around a table: what was measured, how, and what was found."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ablations.analysis.flags import some_names
from ablations.analysis.power import POWER
from ablations.analysis.rounding import SURVIVORS, Rounding
from ablations.analysis.scores import JudgedScore
from ablations.analysis.table import JudgedColumn, JudgedRow, Table
from ablations.report.panels import judged_columns, listed_columns
from ablations.report.printable import printable

SPLITS = {"valid": "validation split", "test": "test split"}
MARKS_LEGEND = "▲ better, ▼ worse, = equivalent, ? inconclusive. "
INTERVALS = (
    "Intervals are corrected as the verdicts are, so their level is 95% or more, and one excludes "
    "0 exactly when the verdict is better or worse."
)
UNFINISHED = "Some runs have not finished, so every verdict is provisional."


def scope(table: Table) -> str:
    """Such as `validation split, 1,014 sentences, 3 seeds`."""
    parts = []
    if split := table.results.split:
        parts.append(SPLITS.get(split, printable(split)))
    columns = [column for own in table.settings.values() or [table] for column in own.columns]
    if sizes := sorted({column.sentences for column in columns if column.sentences}):
        span = f"{sizes[0]:,} to " * (len(sizes) > 1 and bool(table.settings))
        examples = table.results.examples
        parts.append(f"{span}{sizes[-1]:,} {examples.removesuffix('s' * (sizes == [1]))}")
    done = sorted({row.count("finished") for row in table.rows if not row.quoted}) or [0]
    seeds = str(done[0]) if len(done) == 1 else f"{done[0]} to {done[-1]}"
    parts.append(f"{seeds} seed{'s' * (done != [1])} per row")
    return ", ".join(parts)


def method(table: Table) -> str:
    tested = [c for c in judged_columns(table) if any(s.p is not None for s in _scores(table, c))]
    if not tested:
        return "Mean ± standard deviation over seeds."
    seeds_only = [column.metric.label for column in tested if not column.sentences]
    noise = "seeds (moderated t)"
    if len(seeds_only) < len(tested):
        noise += f" and test {table.results.examples} (paired bootstrap)"
        noise += f"; for {listed(seeds_only)}, of seeds alone" if seeds_only else ""
    logs = [column.metric.label for column in tested if column.metric.log]
    rounds = ""
    if looks := table.results.looks:
        rounds = (
            f" Seeds were added in rounds ({', '.join(map(str, looks))}) while a row was open; "
            "p and the intervals allow for every look."
        )
    return printable(
        f"Mean ± standard deviation over seeds. Δ is the difference from {references(table)}; its "
        f"interval covers the noise of {noise}. Verdicts use p < 0.05, Holm-corrected over the "
        f"rows of each metric{' and setting' * bool(table.settings)}. {INTERVALS}{rounds}"
        + (f" Tested as a logarithm: {listed(logs)}." if logs else "")
    )


def references(table: Table) -> str:
    """What the rows are tested against."""
    others = {row.result.against for row in table.rows} - {None}
    first = next(iter(table.settings.values()), table).rows[0].name
    base = "the base" if first == "base" else f"'{first}'"
    ways = ["'all' in a 'without' row"] * ("all" in others)
    ways += ["the row above in a cumulative one"] * bool(others - {"all"})
    return ", or from ".join([base, *ways])


def footnotes(table: Table) -> list[str]:
    return [method(table), *notes(table), *signatures(table)]


def signatures(table: Table) -> list[str]:
    return [
        printable(f"{column.metric.label}: {column.signature}")
        for column in judged_columns(table)
        if column.signature
    ]


def notes(table: Table) -> list[str]:
    """Everything that belongs under the table, but for the method and the signatures."""
    found = [*caveats(table), *_sensitivity(table), *against_paper(table, judged_columns(table))]
    found += [*_remarks(table), *failures(table)]
    own = (*table.results.notes, table.results.pointer)
    return [printable(note) for note in (*found, *own) if note]


def caveats(table: Table) -> Iterator[str]:
    """What must stay with the numbers wherever they are printed."""
    scores = [score for column in judged_columns(table) for score in _scores(table, column)]
    if any(row.count("pending") or row.count("running") for row in table.rows):
        yield UNFINISHED
    if any(score.survivors and score.n for score in scores):
        yield f"{SURVIVORS} The mean of the seeds that did not diverge, which flatters the row."
    yield from withheld(table, judged_columns(table))
    if any(score.reason == "no variation" for score in scores):
        yield "No variation: the seed changes nothing, so there is no noise to test against."
    if any(score.reason == "same as base" for score in scores):
        yield "Same as base: the row computes what the base does, or equals it on every seed."
    if any(score.reason == "other tokenizer" for score in scores):
        yield "Perplexities from different tokenizers cannot be compared."
    if any(score.reason == "other sentences" for score in scores):
        yield "A row that was scored on other sentences cannot be compared with the base."
    if any(score.reason == "other hardware" for score in scores):
        yield "Time and memory cannot be compared between different hardware or thread counts."
    if any(score.hopeless for score in scores):
        yield "An inconclusive row stops early if its remaining seeds could not settle it."
    if any(score.reason == "base unstable" for score in scores):
        yield "The base is unstable, so no row gets an interval."
    if any(score.reason in ("one seed", "base too few") for score in scores):
        yield "A verdict needs two seeds or more, in the row and in the base."
    if any(
        not column.sentences and not column.metric.cost and score.p is not None
        for column in judged_columns(table)
        for score in _scores(table, column)
    ):
        yield "A verdict from seeds alone holds for this test set, and may not for another."
    if any(score.n == 2 and score.p is not None for score in scores):
        yield "Verdicts from two seeds rest on a poor estimate of the noise."


def withheld(table: Table, columns: Sequence[JudgedColumn]) -> Iterator[str]:
    if len(table.rows) > 1 and any(row.awaits_retry for row in table.rows):
        yield (
            "A comparison with failed seeds has no verdict until they finish. Fix the cause, and "
            "run the study again."
        )
    for column in columns:
        scores = _scores(table, column)
        names = [row.name for row in table.rows if row.scores[column.name].identical_seeds]
        if names and any(x.sd for x in scores) and any(x.p is not None for x in scores):
            yield (
                f"Every seed of {some_names(names)} gave the same {column.metric.label}, so they "
                "count as one run."
            )


def findings(table: Table) -> list[tuple[str, list[str]]]:
    """Per metric, its label and what the table shows, in plain sentences."""
    return [
        (printable(column.metric.label), [printable(line) for line in _findings(table, column)])
        for column in judged_columns(table)
    ]


def _findings(table: Table, column: JudgedColumn) -> Iterator[str]:
    if table.settings:
        yield from _findings_across(table, column)
        return
    rounding = Rounding.of(table, column.name)
    base = table.rows[0].scores[column.name]
    if base.mean is not None:
        yield f"'{table.rows[0].name}' scores {rounding.mean(base)}."
    by_verdict: dict[str | None, list[JudgedRow]] = defaultdict(list)
    for row in table.rows[1:]:
        if not row.quoted:
            by_verdict[row.scores[column.name].verdict].append(row)
    for verdict in ("better", "worse"):
        rows = sorted(by_verdict[verdict], key=lambda row: -abs(row.scores[column.name].delta or 0))
        for row in rows:
            score = row.scores[column.name]
            other = f"'{row.result.against}'" if row.result.against else "the base"
            small = ", within the margin" if score.within_margin else ""
            yield f"'{row.name}' is {verdict} than {other}{small}: {rounding.difference(score)}."
    if rows := by_verdict["equivalent"]:
        other = "the row it is against" if any(x.result.against for x in rows) else "the base"
        yield f"Equivalent to {other} within {column.margin}: {_names(rows)}."
    if rows := by_verdict["inconclusive"]:
        yield f"Inconclusive, which does not mean equal: {_names(rows)}."
    if rows := by_verdict["unstable"]:
        yield f"Unstable, because a seed diverged: {_names(rows)}."
    if rows := by_verdict[None]:
        reasons = [f"'{row.name}' ({row.scores[column.name].reason})" for row in rows]
        yield f"No verdict: {listed(reasons)}."


def _findings_across(table: Table, column: JudgedColumn) -> Iterator[str]:
    for name, found in table.across.items():
        where = defaultdict(list)
        for setting, own in table.settings.items():
            if row := own.row(name):
                where[row.scores[column.name].verdict or "without a verdict"].append(setting)
        said = "; ".join(f"{verdict} in {listed(names)}" for verdict, names in where.items())
        if found[column.name] == "holds":
            said = f"{next(iter(where))} in every setting"
        yield f"'{name}' {'flips: it ' * (found[column.name] == 'flips')}is {said}."


def _sensitivity(table: Table) -> Iterator[str]:
    columns = judged_columns(table)
    sizes = [
        f"{Rounding.of(table, column.name).plain(column.detectable)} in {column.metric.label}"
        for column in columns
        if column.detectable is not None
    ]
    if sizes:
        yield f"This table would find, {POWER:.0%} of the time, a difference of {listed(sizes)}."
    scores = [score for column in columns for score in _scores(table, column)]
    if any(score.verdict == "inconclusive" for score in scores):
        yield "Inconclusive means that these runs cannot tell, not that the row equals the base."
    if any(row.scores[column.name].n for column in listed_columns(table) for row in table.rows):
        yield "Time and memory depend on the machine and its load."


def against_paper(table: Table, columns: Sequence[JudgedColumn]) -> Iterator[str]:
    for column in columns:
        found = Counter(score.agreement for score in _scores(table, column) if score.agreement)
        if not found:
            continue
        sides = {"agree": found["agrees"], "disagree": found["disagrees"]}
        agree, disagree = (f"{n} {verb}{'s' * (n == 1)}" for verb, n in sides.items())
        ranks = ""
        if column.rank_correlation is not None:
            ranks = f"; rank correlation {column.rank_correlation:.2f}"
        if interval := column.rank_interval:
            ranks += " [{:.2f}, {:.2f}]".format(*interval)
        counts = f"{agree}, {disagree}, {found['unsettled']} open"
        yield f"{column.metric.label} against the paper: {counts}{ranks}."


def _remarks(table: Table) -> Iterator[str]:
    for row in table.rows:
        remarks = [flag.message for flag in row.flags]
        if row.twin is not None:
            remarks.insert(0, f"the same runs as '{row.twin}'")
        if remarks:
            yield f"'{row.name}': {'; '.join(remarks)}."


def failures(table: Table) -> Iterator[str]:
    for row in table.rows:
        causes: dict[tuple[str, str], list[str]] = defaultdict(list)
        for run in row.result.runs:
            if run.status in ("failed", "diverged") and row.twin is None:
                cause = " ".join((run.error or "").split())
                causes[run.status, cause].append(run.id if run.seed is None else str(run.seed))
        for (status, cause), seeds in causes.items():
            which = f"seed{'s' * (len(seeds) > 1)} {listed(seeds)}"
            yield f"'{row.name}', {which}, {status}" + (f": {cause}" if cause else ".")


def _scores(table: Table, column: JudgedColumn) -> list[JudgedScore]:
    return [row.scores[column.name] for row in table.rows]


def _names(rows: Sequence[JudgedRow]) -> str:
    return listed([f"'{row.name}'" for row in rows])


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
