"""`match`: solves a key of each variant so that it has its baseline's parameters or compute."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from ablations.planning.runs import require_known, set_up
from ablations.store.store import Store
from ablations.study.changes import Setting, layered, locating_errors
from ablations.study.loader import Study
from ablations.study.schema import Match
from ablations.study.variants import Row, base_of
from ablations.tasks.abilities import Size, Sizes
from lightning_modules.errors import InputError

CLOSE_ENOUGH = 0.005
"""A variant this near to the baseline's size is left as it is."""
TOO_FAR = 0.1
_MOST_TRIES = 12
_WIDEST_GAP = 256
"""Between the values that a key accepts, as a width must be a multiple of the heads."""


def matched_rows(study: Study, rows: Sequence[Row], store: Store, folder: Path | None) -> list[Row]:
    """`folder` caches the data. Without one, sizes are counted without the data."""
    match = study.file.match or Match()
    for name in match.rows:
        require_known(study, "row", name, [row.own_name for row in rows], "match", "rows")
    for quantity, key in match.keys.items():
        covered = [row for row in rows if row.own_name == "base" or match.covers(row.own_name)]
        _require_solvable(study, covered, quantity, key)
        matcher = _Matcher(study, quantity, key, store, folder)
        rows = [matcher.match(x, base_of(rows, x)) if match.covers(x.own_name) else x for x in rows]
    return list(rows)


def _require_solvable(study: Study, rows: Sequence[Row], quantity: str, key: str) -> None:
    place = study.document.place("match", quantity)
    require_known(study, "key", key, rows[0].config, "match", quantity)
    if study.file.tune and key in study.file.tune.space:
        raise InputError(f"{place}: {key} is tuned, so it cannot be matched too.")
    for row in rows:
        if type(row.config.get(key)) is not int:
            raise InputError(
                f"{place}: {key} must be a whole number, in the baseline and every variant."
            )
        if key in row.changes:
            raise InputError(
                f"{place}: {key} is matched, so the variant '{row.name}' cannot set it."
            )


class _Matcher:
    def __init__(
        self, study: Study, quantity: str, key: str, store: Store, folder: Path | None
    ) -> None:
        self._study, self._quantity, self._key = study, quantity, key
        self._store, self._folder = store, folder
        self._place = study.document.place("match", quantity)
        self._targets: dict[str, float] = {}

    def match(self, row: Row, base: Row) -> Row:
        if row is base:
            return row
        find = partial(self._solve, row, base)
        if self._folder is None:
            value = find()
        else:
            # Kept, because a count that changes with torch would change the variant's ids.
            setups = [set_up(self._study, x, self._folder) for x in (row, base)]
            question = ["match", self._quantity, self._key, *(x.training_identity for x in setups)]
            may_write = self._folder == self._store.cache
            value = self._store.answer(question, find if may_write else None)
            value = find() if value is None else value
        return row if value == row.config[self._key] else self._with(row, value)

    def _with(self, row: Row, value: int) -> Row:
        settings = layered(row.settings, {self._key: Setting(value, self._place)})
        config = self._study.resolve(settings, row.name)
        return replace(
            row, settings=settings, config=config, changes=row.changes | {self._key: value}
        )

    def _size(self, row: Row) -> float:
        study, folder = self._study, self._folder
        setup = set_up(study, row, folder) if folder else None
        of = (setup.config if setup else row.config, setup, folder or Path())
        with locating_errors(row.settings, study.document.name, row.name):
            is_flops = self._quantity == "flops"
            size = study.task.size(*of, is_flops) if isinstance(study.task, Sizes) else Size()
        found = size.flops if is_flops else size.parameters
        if not found:
            raise InputError(f"{self._place}: {self._quantity} cannot be counted for this task.")
        return float(found)

    def _accepted_near(self, row: Row, wanted: float) -> int | None:
        around = range(int(wanted) - _WIDEST_GAP, int(wanted) + _WIDEST_GAP)
        for value in sorted(around, key=lambda x: abs(x - wanted)):
            try:
                return int(self._with(row, max(1, value)).config[self._key])
            except InputError:
                continue
        return None

    def _solve(self, row: Row, base: Row) -> int:
        if base.name not in self._targets:
            self._targets[base.name] = self._size(base)
        target = self._targets[base.name]
        miss = cache(lambda value: self._size(self._with(row, value)) / target - 1)
        best = closest_to_zero(miss, row.config[self._key], partial(self._accepted_near, row))
        # A trial of a few steps cannot come closer than half of one.
        is_trial = self._key == "train.steps" and base.config[self._key] * TOO_FAR < 1
        if abs(miss(best)) > TOO_FAR and not is_trial:
            raise InputError(
                f"{self._place}: no {self._key} gives the variant '{row.name}' the baseline's "
                f"{self._quantity}; the nearest, {best}, gives {1 + miss(best):.2f} times as many."
            )
        return best


def closest_to_zero(
    miss: Callable[[int], float], start: int, accepted_near: Callable[[float], int | None]
) -> int:
    """By secants, since each try builds a model. `miss` is the size's share above the target."""
    tried = [start]
    if abs(miss(start)) <= CLOSE_ENOUGH:
        return start
    guess = start * (0.5 if miss(start) > 0 else 2)
    while len(tried) < _MOST_TRIES:
        value = accepted_near(max(1, min(guess, 64 * tried[-1])))
        if value is None or value in tried:
            break
        if (rise := miss(value) - miss(tried[-1])) == 0:
            break
        guess = value - miss(value) * (value - tried[-1]) / rise
        tried.append(value)
    return min(tried, key=lambda value: abs(miss(value)))
