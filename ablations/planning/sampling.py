"""What a search asks of Optuna, as functions of the trials seen so far."""

import json
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import optuna

Space = dict[str, dict[str, Any]]
"""Per key: low, high, log and whole; or choices."""


class Observed(NamedTuple):
    params: dict[str, Any]
    value: float | None
    """None if the trial was pruned, diverged, or could not be built."""
    pruned: bool


def as_choice(value: Any) -> Any:
    """Optuna takes only scalars."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def distributions(space: Space) -> dict[str, "optuna.distributions.BaseDistribution"]:
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    def distribution(limits: dict[str, Any]) -> "optuna.distributions.BaseDistribution":
        if limits["choices"] is not None:
            return CategoricalDistribution([as_choice(choice) for choice in limits["choices"]])
        if limits["whole"]:
            return IntDistribution(int(limits["low"]), int(limits["high"]), log=limits["log"])
        return FloatDistribution(limits["low"], limits["high"], log=limits["log"])

    return {key: distribution(limits) for key, limits in space.items()}


def _replay(space: Space, goal: str, seen: Sequence[Observed], startup: int) -> "optuna.Study":
    import optuna
    from optuna.trial import TrialState

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(
        seed=len(seen), n_startup_trials=startup, constant_liar=True
    )
    study = optuna.create_study(
        direction="minimize" if goal == "min" else "maximize", sampler=sampler
    )
    for params, value, _ in seen:
        # As pruned, not failed: the sampler ignores failures, and would try a diverging rate again.
        state = TrialState.PRUNED if value is None else TrialState.COMPLETE
        study.add_trial(
            optuna.trial.create_trial(
                params={key: as_choice(x) for key, x in params.items()},
                distributions=distributions(space),
                value=value,
                state=state,
            )
        )
    return study


def _spread(space: Space, count: int) -> list[dict[str, Any]]:
    """A Latin hypercube: a few random draws would often miss a whole end of a range."""
    from scipy.stats import qmc

    def value(limits: dict[str, Any], share: float) -> Any:
        if limits["choices"] is not None:
            return as_choice(limits["choices"][int(share * len(limits["choices"]))])
        low, high = limits["low"], limits["high"]
        x = low * (high / low) ** share if limits["log"] else low + share * (high - low)
        return round(x) if limits["whole"] else x

    points = qmc.LatinHypercube(len(space), scramble=False, rng=0).random(count).tolist()
    spread = [
        {key: value(space[key], share) for key, share in zip(space, point, strict=True)}
        for point in points
    ]
    # Repeats go last, so that a search of three trials tries each of three choices.
    order = sorted(range(count), key=lambda n: spread[n] in spread[:n])
    return [spread[n] for n in order]


def _readable(limits: dict[str, Any], value: Any) -> Any:
    """Three digits, so that the value in a table is the value that was trained."""
    if limits["choices"] is not None:
        return next(choice for choice in limits["choices"] if as_choice(choice) == value)
    if limits["whole"]:
        return value
    digits = 3 if limits["high"] - limits["low"] > 0.2 * abs(limits["high"]) else 6
    return min(max(float(f"{value:.{digits}g}"), limits["low"]), limits["high"])


def ask(space: Space, goal: str, seen: Sequence[Observed], count: int) -> list[dict[str, Any]]:
    """The first batch is the same for every variant; TPE proposes the later ones."""
    with warnings.catch_warnings(action="ignore"):
        if seen:
            study = _replay(space, goal, seen, startup=count)
            asked = [study.ask(distributions(space)).params for _ in range(count)]
        else:
            asked = _spread(space, count)
    return [{key: _readable(space[key], params[key]) for key in space} for params in asked]


def importances(space: Space, goal: str, seen: Sequence[Observed]) -> dict[str, float]:
    import optuna

    if len({outcome.value for outcome in seen} - {None}) < 3:
        return {}
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.34)
        found = optuna.importance.get_param_importances(
            _replay(space, goal, seen, startup=0), evaluator=evaluator
        )
    return {key: float(share) for key, share in found.items()}
