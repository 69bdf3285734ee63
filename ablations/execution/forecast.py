"""How long the runs that are left will take."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import mean

from ablations.planning.entries import Entry
from ablations.tasks.abilities import Costs
from ablations.tasks.registry import task_of


@dataclass(frozen=True)
class Underway:
    label: str
    row: str
    done: float = 0.0
    elapsed: float = 0.0
    training: str | None = None
    """Runs that differ only in how they are scored have the same."""

    @property
    def stage(self) -> str:
        return "scoring" if self.done >= 1 else f"{self.done:.0%}"


def makespan(seconds: Iterable[float], slots: int) -> float:
    """Of jobs that start in this order, each as soon as a slot is free."""
    ends = [0.0] * slots
    for job in seconds:
        heapq.heapreplace(ends, ends[0] + job)
    return max(ends)


class Forecast:
    """A variant takes what its runs took; or else what others took, in proportion to its cost."""

    def __init__(self) -> None:
        self._costs: dict[str, float] = {}
        self._recorded: defaultdict[str, list[float]] = defaultdict(list)
        self._measured: defaultdict[str, list[float]] = defaultdict(list)

    def cost(self, entry: Entry) -> float:
        if entry.row.name not in self._costs:
            task = task_of(entry.setup)
            self._costs[entry.row.name] = task.cost(entry.setup) if isinstance(task, Costs) else 1.0
        return self._costs[entry.row.name]

    def recall(self, entry: Entry, seconds: float) -> None:
        """From an earlier command, and perhaps from another machine."""
        self.cost(entry)
        self._recorded[entry.row.name].append(seconds)

    def measure(self, entry: Entry, seconds: float) -> None:
        self.cost(entry)
        self._measured[entry.row.name].append(seconds)

    def _size(self, row: str, per_cost: float) -> float:
        return mean(self._recorded[row]) if row in self._recorded else self._costs[row] * per_cost

    def seconds_left(self, unfinished: Sequence[Underway], slots: int) -> float | None:
        if all(run.done >= 1 for run in unfinished):  # scoring reports no progress
            return None
        rates = [mean(seconds) / self._costs[row] for row, seconds in self._recorded.items()]
        per_cost = mean(rates or [1.0]) or 1.0
        sizes = {row: self._size(row, per_cost) or 1e-9 for row in self._costs}
        on_course = {run.row: run.elapsed / run.done for run in unfinished if run.done > 0}
        took = {row: mean(seconds) for row, seconds in self._measured.items()}
        known = took or ({} if rates else on_course)
        if not known and not rates:
            return None
        pace = sum(known.values()) / sum(sizes[row] for row in known) if known else 1.0
        trainings = {run.training or n: run for n, run in enumerate(unfinished)}.values()
        left = [known.get(run.row, sizes[run.row] * pace) * (1 - run.done) for run in trainings]
        return makespan(sorted(left, reverse=True), slots)
