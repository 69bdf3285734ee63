"""Each variant's seeds in sequential testing, replayed from the store.

An interim analysis is made only once all its runs have ended, and from those runs alone. So neither
timing, nor workers, nor what else the store holds has a say.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ablations.analysis.claims import undecided
from ablations.analysis.sequential import allot_seeds
from ablations.analysis.table import Table, build_table
from ablations.planning.ids import identify
from ablations.planning.results import combined, read_setting
from ablations.planning.tuning import is_searching
from ablations.records.plan import Plan, PlannedRow, Run, full_name
from ablations.records.results import StudyResults
from ablations.store.store import Store
from ablations.study.schema import Claim

Pair = tuple[str, str]


class SequentialSeeds:
    def __init__(self, store: Store, claims: Sequence[Claim]) -> None:
        self._store, self._claims = store, claims
        self._decided: dict[tuple[str, ...], list[Pair]] = {}

    def forget(self) -> None:
        """For when runs are discarded."""
        self._decided.clear()

    def advance(self, plan: Plan) -> Plan:
        """From the plan of the first analysis to that of the first whose runs are unfinished."""
        if not plan.looks:
            return plan
        runs: dict[str, list[Run]] = {}
        ahead = []
        # For an Average, a variant gets the same seeds in all the settings.
        for setting, own in ({None: plan} if plan.average else plan.by_setting()).items():
            counts, next_up = self._replay(own)
            runs |= {
                full_name(x.name, setting): _runs(own, x, counts[x.own_name]) for x in own.rows
            }
            ahead += [
                (rank, run.seed, full_name(name, setting), run) for rank, name, run in next_up
            ]
        rows = [row.model_copy(update={"runs": runs[row.name]}) for row in plan.rows]
        ordered = [(name, run) for *_, name, run in sorted(ahead, key=lambda x: x[:2])]
        return plan.model_copy(update={"rows": rows, "ahead": ordered})

    def _replay(self, plan: Plan) -> tuple[dict[str, int], list[tuple[int, str, Run]]]:
        """Seed counts; and the runs of the analysis after, ranked 0 if likely and 1 if not."""
        unfinished: list[Plan] = []

        def inconclusive_pairs(counts: Mapping[str, int]) -> list[Pair]:
            rows = [
                x.model_copy(update={"runs": _runs(plan, x, counts[x.own_name])}) for x in plan.rows
            ]
            now = plan.model_copy(update={"rows": rows})
            key = tuple(f"{row.name} {run.id}" for row in rows for run in row.runs)
            if any(is_searching(self._store, plan, row) for row in rows):
                unfinished.append(now)
                return []
            if key in self._decided:
                return self._decided[key]
            results = self._read(now)
            statuses = {run.status for row in results.rows for run in row.runs}
            if statuses & {"pending", "running"}:
                unfinished.append(now)
                return []
            pairs = self._inconclusive(results)
            if "failed" not in statuses:  # those are tried again
                self._decided[key] = pairs
            return pairs

        counts = allot_seeds(plan.looks, [row.own_name for row in plan.rows], inconclusive_pairs)
        if not unfinished:
            return counts, []
        now = max(counts.values())
        then = next(look for look in plan.looks if look > now)
        # What is inconclusive so far even at the full significance level is likely to go on.
        guess = self._inconclusive(self._read(unfinished[0].model_copy(update={"looks": []})))
        likely = {name for pair in guess for name in pair}
        return counts, [
            (row.own_name not in likely, row.name, run)
            for row in plan.rows
            if counts[row.own_name] == now and len(counts) > 1
            for run in _runs(plan, row, then)[now:]
        ]

    def _read(self, plan: Plan) -> StudyResults:
        each = {name: read_setting(self._store, own) for name, own in plan.by_setting().items()}
        return combined(each)

    def _inconclusive(self, results: StudyResults) -> list[Pair]:
        table = build_table(replace(_deciding(results), average=bool(results.settings)))
        settings = [*table.settings.values()] or [table]
        rows = {row.name: row for own in settings for row in own.rows}
        pairs = [
            (name, rows[name].result.against or settings[0].rows[0].name)
            for name in _wanting_seeds(table)
        ]
        for own, whole in zip(settings, [*results.settings.values()] or [results], strict=True):
            # More seeds help neither a variant that diverges nor one that fails.
            sound = {x.name for x in own.rows if 0 < x.count("finished") == len(x.result.runs)}
            tests = undecided(self._claims, whole)
            pairs += [(x.row, x.against) for x in tests if {x.row, x.against} <= sound]
        for own in settings:
            # Twins keep the same runs, so that they stay one piece of evidence.
            originals = {row.name: row.twin or row.name for row in own.rows}
            going = {originals.get(name) for pair in pairs for name in pair}
            pairs += [(name, name) for name, first in originals.items() if first in going]
        return pairs


def _deciding(results: StudyResults) -> StudyResults:
    """With only the metrics that the study is about."""
    return replace(
        results,
        metrics=[metric for metric in results.metrics if metric.name in results.settle],
        settings={name: _deciding(own) for name, own in results.settings.items()},
        benchmarks={name: _deciding(own) for name, own in results.benchmarks.items()},
    )


def _wanting_seeds(table: Table) -> list[str]:
    """An Average decides for all its columns."""
    columns = [
        own for x in table.breakdowns for own in ([x.average] if x.average else x.columns.values())
    ]
    if not table.settings:
        columns += [{row.name: row.scores[x.name] for row in table.rows} for x in table.columns]
    return [name for column in columns for name, score in column.items() if score.wants_seeds]


def _runs(plan: Plan, row: PlannedRow, count: int) -> list[Run]:
    return [identify(row.setup, seed) for seed in plan.seeds[:count]] if row.runs else []
