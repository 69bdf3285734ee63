"""Brings Optuna up to date with the run folders.

A trial is added whole once its run has ended, so none is ever left RUNNING and no sampler invents
one. Optuna can neither change a finished trial nor add a choice to a parameter; when either is
needed the study is written anew, with its older trials.
"""

import contextlib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.study import StudyDirection
from optuna.trial import TrialState

from ablations.planning.entries import Entry, entries, tuning_title
from ablations.planning.results import split_metrics
from ablations.planning.sampling import as_choice, distributions
from ablations.records.plan import Plan, PlannedMetric
from ablations.records.results import VALIDATION
from ablations.store.store import Store
from ablations.tracking.optuna_trials import add_trials

_KEY, _CURRENT = "ablate.key", "ablate.current"
_STATES = {"finished": TrialState.COMPLETE, "pruned": TrialState.PRUNED}


@dataclass(frozen=True)
class _Trial:
    params: dict[str, Any]
    state: TrialState
    value: float | None
    attributes: dict[str, Any]


def _distribution(values: list[Any]) -> BaseDistribution:
    if all(type(value) is int for value in values):
        return IntDistribution(min(values), max(values))
    if all(type(value) in (int, float) for value in values):
        return FloatDistribution(min(values), max(values))
    return CategoricalDistribution(sorted(set(values), key=str))


def _is_compatible(old: BaseDistribution, new: BaseDistribution) -> bool:
    try:
        optuna.distributions.check_distribution_compatibility(old, new)
    except ValueError:
        return False
    return True


def study_names(plan: Plan) -> list[str]:
    searches = [f"{tuning_title(plan)}: {row.name}" for row in plan.rows if plan.tune]
    return [plan.title, *searches]


class OptunaMirror:
    def __init__(self, store: Store, uri: str) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._store, self._storage = store, optuna.storages.RDBStorage(uri)
        self._ended: dict[str, _Trial] = {}
        self._written: dict[str, dict[str, _Trial]] = {}

    def close(self) -> None:
        self._storage.engine.dispose()

    def remove(self, plan: Plan) -> None:
        for name in optuna.get_all_study_names(self._storage):
            if name == plan.title or name.startswith(f"{tuning_title(plan)}: "):
                optuna.delete_study(study_name=name, storage=self._storage)

    def sync(self, plan: Plan) -> None:
        table_study, *search_studies = study_names(plan)
        searches = dict(zip((row.name for row in plan.rows), search_studies, strict=False))
        by_study: dict[str, list[Entry]] = {name: [] for name in study_names(plan)}
        for entry in entries(plan):
            name = table_study if entry.trial_params is None else searches[entry.row.name]
            by_study[name].append(entry)
        for name, members in by_study.items():
            is_search = name != table_study
            metric = plan.objective if is_search else plan.metrics[0]
            splits = [VALIDATION] if is_search else [plan.split, *plan.benchmarks]
            trials = {
                x.key: trial for x in members if (trial := self._trial(x, metric.name, splits))
            }
            if self._written.get(name) != trials:
                space = distributions(plan.tune["space"]) if is_search and plan.tune else {}
                self._write(name, metric, members, trials, space)
                self._written[name] = trials

    def _trial(self, entry: Entry, metric: str, splits: list[str]) -> _Trial | None:
        """Its value is from the first of `splits` that has the metric."""
        if entry.key in self._ended:
            return self._ended[entry.key]
        folder = self._store.folder(entry.run)
        record = folder.record()
        if record is None and folder.failure() is None:
            return None
        status = record.status if record else "failed"
        each = [split_metrics(record, split) for split in splits] if record else [{}]
        scores = next((x for x in each if metric in x), each[0])
        state = _STATES.get(status, TrialState.FAIL)
        if state == TrialState.COMPLETE and metric not in scores:
            state = TrialState.FAIL
        attributes = {_KEY: entry.key, _CURRENT: True, "ablate.id": entry.run.id, "status": status}
        trial = _Trial(
            _params(entry),
            state,
            scores.get(metric),
            {**scores, "row": entry.row.name, **attributes},
        )
        if record:
            self._ended[entry.key] = trial
        return trial

    def _write(
        self,
        name: str,
        metric: PlannedMetric,
        members: list[Entry],
        trials: Mapping[str, _Trial],
        space: Mapping[str, BaseDistribution],
    ) -> None:
        direction = StudyDirection.MINIMIZE if metric.goal == "min" else StudyDirection.MAXIMIZE
        options: dict[str, Any] = {"study_name": name, "storage": self._storage}
        study = optuna.create_study(direction=direction, load_if_exists=True, **options)
        stored = study.get_trials(deepcopy=False)
        keys = {entry.key for entry in members}
        old = {
            str(t.user_attrs.get(_KEY, t.number)): _Trial(t.params, t.state, t.value, t.user_attrs)
            for t in stored
        }
        wanted = {
            key: trial
            if key in keys
            else replace(trial, attributes=trial.attributes | {_CURRENT: False})
            for key, trial in old.items()
        } | dict(trials)
        values = defaultdict(list)
        for params in (*map(_params, members), *(trial.params for trial in wanted.values())):
            for key, value in params.items():
                values[key].append(value)
        kinds = {key: _distribution(found) for key, found in values.items()}
        for key, kind in space.items():
            with contextlib.suppress(ValueError, TypeError):
                if all(kind._contains(kind.to_internal_repr(value)) for value in values[key]):
                    kinds[key] = kind
        is_sound = (
            study.direction == direction
            and all(wanted[key].attributes == trial.attributes for key, trial in old.items())
            and all(
                _is_compatible(x, kinds[key]) for t in stored for key, x in t.distributions.items()
            )
        )
        if not is_sound:
            optuna.delete_study(**options)
            optuna.create_study(direction=direction, **options)
        news = [
            optuna.trial.create_trial(
                state=trial.state,
                value=trial.value,
                params=trial.params,
                distributions={key: kinds[key] for key in trial.params},
                user_attrs=trial.attributes,
            )
            for key, trial in wanted.items()
            if not (is_sound and key in old)
        ]
        add_trials(self._storage, name, news)


def _params(entry: Entry) -> dict[str, Any]:
    params = entry.trial_params or {**entry.row.changes, **entry.row.tuned, "seed": entry.run.seed}
    return {key: as_choice(value) for key, value in params.items()}
