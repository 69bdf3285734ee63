"""Each variant's search, replayed from the store.

Trials are asked for in fixed batches, each from a sampler with its own seed, and pruned against
earlier batches only. So the winner depends on neither timing nor workers. What was asked is kept
in the store, so a newer Optuna cannot change a search that has begun.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from ablations.planning.ids import identify
from ablations.planning.repeats import Repeats
from ablations.planning.results import split_metrics
from ablations.planning.runs import set_up
from ablations.planning.sampling import Observed, Space, ask, importances
from ablations.records.plan import Plan, PlannedMetric, PlannedRow, Setup, Trial
from ablations.records.results import VALIDATION
from ablations.store.store import Store
from ablations.study.changes import Layer, Setting, anchor_value, layered
from ablations.study.loader import Study
from ablations.study.schema import TUNING_SEED, Tune
from ablations.study.variants import Row
from lightning_modules.errors import InputError

BATCH = 4
_CHOOSE_SENTENCES = {
    f"data.{x}" for x in ("path", "hub", "config", "languages", "valid", "hold_out")
}
_EDGE = 0.1
"""A winner within this share of its range from either end is at the edge."""


def observe(store: Store, trial: Trial, metric: str) -> Observed | None:
    """None while the trial is unfinished."""
    if trial.run is None:
        return Observed(trial.params, None, pruned=False)
    if (record := store.folder(trial.run).record()) is None:
        return None
    return Observed(
        trial.params, split_metrics(record, VALIDATION).get(metric), record.status == "pruned"
    )


def is_searching(store: Store, plan: Plan, row: PlannedRow) -> bool:
    """A search that has ended with no winner leaves its variant without runs for good."""
    if row.runs or plan.tune is None:
        return False
    ended = sum(not trial.run or bool(store.folder(trial.run).record()) for trial in row.trials)
    return bool(ended < plan.tune["trials"])


def search_space(study: Study, tune: Tune, rows: Sequence[Row]) -> Space:
    """Checks every end of every range, and every choice, in every variant."""
    space: Space = {}
    for key, limits in tune.space.items():
        place = study.document.place("tune", "space", key)
        whole = limits.choices is None and _is_whole(study, rows[0], key, limits.low, limits.high)
        ends = [int(x) if whole else x for x in (limits.low, limits.high) if x is not None]
        for row in (row for row in rows if tune.covers(row.own_name)):
            if key in row.changes:
                raise InputError(
                    f"{place}: {key} is tuned, so the variant '{row.name}' cannot set it."
                )
            for value in limits.choices or ends:
                study.resolve(layered(row.settings, _as_layer(study, {key: value})), row.name)
        space[key] = limits.model_dump() | {"whole": whole}
    return space


def _is_whole(study: Study, base: Row, key: str, *ends: float | None) -> bool:
    if not all(end is not None and end.is_integer() for end in ends):
        return False
    if base.config.get(key) is not None:
        return type(base.config[key]) is int
    probe = layered(base.settings, _as_layer(study, {key: int(ends[0] or 0)}))
    return type(study.resolve(probe)[key]) is int


def _as_layer(study: Study, params: dict[str, Any]) -> Layer:
    return {
        key: Setting(
            anchor_value(key, x, study.path.parent), study.document.place("tune", "space", key)
        )
        for key, x in params.items()
    }


@dataclass(frozen=True)
class Search:
    study: Study
    tune: Tune
    space: Space
    metric: PlannedMetric
    store: Store
    cache: Path
    repeats: Repeats
    may_ask: bool
    """Whether to go beyond what the store holds."""

    def advance(self, row: Row, planned: PlannedRow) -> tuple[PlannedRow, list[str]]:
        """The variant with its trials so far, and its runs once it has a winner; and warnings."""
        if not self.tune.covers(row.own_name):
            return planned, []
        trials: list[Trial] = []
        seen: list[Observed] = []
        while len(trials) < self.tune.trials:
            batch = self._batch(row, trials, seen)
            trials += batch
            outcomes = [observe(self.store, trial, self.metric.name) for trial in batch]
            seen += [outcome for outcome in outcomes if outcome]
            if not batch or len(seen) < len(trials):
                return planned.model_copy(update={"trials": trials}), []
        scored = [(outcome.value, n) for n, outcome in enumerate(seen) if outcome.value is not None]
        if not scored:
            warning = f"Every trial of '{row.name}' diverged or was invalid. Try other ranges."
            return planned.model_copy(update={"trials": trials}), [warning]
        sign = 1 if self.metric.goal == "min" else -1
        winner = trials[min((sign * value, n) for value, n in scored)[1]]
        setup = self.repeats.resolved(self._set_up(row, winner.params), self.study.seeds)
        update = {
            "trials": trials,
            "setup": setup,
            "tuned": winner.params,
            "importances": self._importances(seen),
            "runs": [identify(setup, seed) for seed in self.study.first_seeds],
        }
        return planned.model_copy(update=update), self._edge_warnings(row.name, winner.params)

    def _set_up(self, row: Row, params: dict[str, Any]) -> Setup:
        settings = layered(row.settings, _as_layer(self.study, params))
        return set_up(self.study, replace(row, settings=settings), self.cache)

    def _remembered(self, question: Any, answer: Any) -> Any:
        asked = [self.space, self.metric.goal, question]
        return self.store.answer(asked, answer if self.may_ask else None)

    def _batch(self, row: Row, earlier: list[Trial], seen: list[Observed]) -> list[Trial]:
        asked = self._remembered(
            ["ask", seen], lambda: ask(self.space, self.metric.goal, seen, BATCH)
        )
        pruning = self._pruning(earlier, seen)
        trials = []
        for number, params in enumerate(
            (asked or [])[: self.tune.trials - len(earlier)], len(earlier)
        ):
            try:
                setup = self._set_up(row, params).model_copy(update={"splits": [VALIDATION]})
            except InputError:  # values that are fine alone but not together
                trials.append(Trial(number=number, params=params))
                continue
            setup = self.repeats.resolved(setup, [TUNING_SEED], pruning)
            run = identify(setup, TUNING_SEED, pruning)
            trials.append(Trial(number=number, params=params, setup=setup, run=run))
        return trials

    def _pruning(self, earlier: list[Trial], seen: list[Observed]) -> dict[str, Any] | None:
        """From half-way on, a trial must match the median of the earlier ones that finished."""
        key, goal = self.metric.curve, self.metric.goal
        if key is None or not self.tune.prune:
            return None
        curves = [
            [
                point[key]
                for point in self.store.folder(trial.run).training.history()
                if key in point
            ]
            for trial, outcome in zip(earlier, seen, strict=True)
            if trial.run and outcome.value is not None
        ]
        if len(curves) < 2:
            return None
        bars = [median(values) for values in zip(*curves, strict=False)]
        late = [bar if 2 * (n + 1) >= len(bars) else None for n, bar in enumerate(bars[:-1])]
        return {"key": key, "goal": goal, "bars": late}

    def _importances(self, seen: list[Observed]) -> dict[str, float]:
        if len(self.space) < 2:
            return dict.fromkeys(self.space, 1.0)
        found = self._remembered(
            ["importances", seen], lambda: importances(self.space, self.metric.goal, seen)
        )
        return dict(found or {})

    def _edge_warnings(self, name: str, params: dict[str, Any]) -> list[str]:
        warnings = []
        for key, limits in self.space.items():
            if limits["choices"] is None:
                scale = math.log if limits["log"] else float
                low, high, value = map(scale, (limits["low"], limits["high"], params[key]))
                if not _EDGE < (value - low) / (high - low) < 1 - _EDGE:
                    warnings.append(
                        f"The best {key} of '{name}', {params[key]:.3g}, is at the edge of its "
                        f"range ({limits['low']:g} to {limits['high']:g}). Widen the range."
                    )
        return warnings


def with_searches(
    study: Study,
    rows: Sequence[Row],
    plan: Plan,
    store: Store,
    cache: Path,
    repeats: Repeats,
    may_ask: bool,
) -> Plan:
    """The plan as far as the searches in the store have come."""
    if (tune := study.file.tune) is None or not plan.rows[0].setup.training_identity:
        return plan
    space = search_space(study, tune, rows)
    for key in space:
        if key in _CHOOSE_SENTENCES or (plan.objective.per_token and key.startswith("tokenizer.")):
            raise InputError(
                f"{study.document.place('tune', 'space', key)}: {plan.objective.label} does not "
                f"compare across values of {key}. Tune on another metric, or make them variants."
            )
    search = Search(study, tune, space, plan.objective, store, cache, repeats, may_ask)
    advanced = [search.advance(*pair) for pair in zip(rows, plan.rows, strict=True)]
    warnings = [*plan.warnings, *(warning for _, found in advanced for warning in found)]
    planned = [row for row, _ in advanced]
    tuning = tune.model_dump() | {"space": space}
    return plan.model_copy(update={"rows": planned, "warnings": warnings, "tune": tuning})
