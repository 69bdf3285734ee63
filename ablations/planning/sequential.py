"""Each variant's seeds in sequential testing, replayed from the store.

An interim analysis is made only once all its runs have ended, and from those runs alone. So neither
timing, nor workers, nor what else the store holds has a say.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ablations.analysis.claims import undecided
from ablations.analysis.sequential import allot_seeds
from ablations.analysis.table import build_table
from ablations.planning.ids import identify
from ablations.planning.results import read_setting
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
        for setting, own in plan.by_setting().items():
            counts, next_up = self._replay(own)
            runs |= {full_name(x.name, setting): _runs(own, x, counts[x.name]) for x in own.rows}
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
                x.model_copy(update={"runs": _runs(plan, x, counts[x.name])}) for x in plan.rows
            ]
            now = plan.model_copy(update={"rows": rows})
            key = tuple(f"{row.name} {run.id}" for row in rows for run in row.runs)
            if any(is_searching(self._store, plan, row) for row in rows):
                unfinished.append(now)
                return []
            if key in self._decided:
                return self._decided[key]
            results = read_setting(self._store, now)
            statuses = {run.status for row in results.rows for run in row.runs}
            if statuses & {"pending", "running"}:
                unfinished.append(now)
                return []
            pairs = self._inconclusive(results)
            if "failed" not in statuses:  # those are tried again
                self._decided[key] = pairs
            return pairs

        counts = allot_seeds(plan.looks, [row.name for row in plan.rows], inconclusive_pairs)
        if not unfinished:
            return counts, []
        now = max(counts.values())
        then = next(look for look in plan.looks if look > now)
        # What is inconclusive so far even at the full significance level is likely to go on.
        guess = self._inconclusive(replace(read_setting(self._store, unfinished[0]), looks=()))
        likely = {name for pair in guess for name in pair}
        return counts, [
            (row.name not in likely, row.name, run)
            for row in plan.rows
            if counts[row.name] == now and len(plan.rows) > 1
            for run in _runs(plan, row, then)[now:]
        ]

    def _inconclusive(self, results: StudyResults) -> list[Pair]:
        metrics = [metric for metric in results.metrics if metric.name in results.settle]
        table = build_table(replace(results, metrics=metrics))
        pairs = [
            (row.name, row.result.against or table.rows[0].name)
            for row in table.rows
            if any(score.wants_seeds for score in row.scores.values())
        ]
        # More seeds help neither a variant that diverges nor one that fails.
        sound = {
            row.name for row in table.rows if 0 < row.count("finished") == len(row.result.runs)
        }
        tests = undecided(self._claims, results)
        pairs += [(x.row, x.against) for x in tests if {x.row, x.against} <= sound]
        # Twins keep the same runs, so that they stay one piece of evidence.
        originals = {row.name: row.twin or row.name for row in table.rows}
        going = {originals[name] for pair in pairs for name in pair}
        return pairs + [(name, name) for name, first in originals.items() if first in going]


def _runs(plan: Plan, row: PlannedRow, count: int) -> list[Run]:
    return [identify(row.setup, seed) for seed in plan.seeds[:count]] if row.runs else []
