"""Whether a gain lasts over sizes, and what it is worth in compute."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ablations.analysis.flags import depends_on_tokenizer, other_tokenizer
from ablations.analysis.holm import ALPHA
from ablations.analysis.samples import SampledColumn, SampledStudy
from ablations.analysis.scores import JudgedScore, SeedScores
from ablations.analysis.sums import ColumnSum
from ablations.records.results import Counts, StudyResults

LEAST_GROWTH = 1.5
"""Parameters that differ by less, as they do with the number of classes, are one size."""
DRAWS = 4000
SUFFIXES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}
TRENDS = {"better": "grows", "worse": "shrinks", "inconclusive": "inconclusive"}


@dataclass(frozen=True)
class Multiplier:
    """The compute at which the baseline would match a variant, as a multiple of the variant's."""

    value: float
    bound: Literal["at least", "at most"] | None
    """Set if the variant's score is beyond the baseline's range."""
    low: float | None
    high: float | None
    """The ends of a 95% interval over seeds. One that is beyond that range is None."""


@dataclass(frozen=True)
class Scaling:
    axis: str
    sizes: Mapping[str, float]
    """By setting."""
    trends: Mapping[str, Mapping[str, JudgedScore]]
    """By metric and variant. `delta` is the slope against `places`."""
    ratios: Sequence[str]
    """The metrics whose slope is that of the log ratio, not of the difference."""
    multipliers: Mapping[str, Mapping[str, Mapping[str, Multiplier]]]
    """By metric, variant and setting."""

    @property
    def places(self) -> dict[str, float]:
        return _places(self.sizes)

    @property
    def against(self) -> str:
        return f"ln {self.axis}" if min(self.sizes.values()) > 0 else self.axis


def _places(sizes: Mapping[str, float]) -> dict[str, float]:
    """Their natural logarithms, if they all have one."""
    scale = math.log if min(sizes.values()) > 0 else float
    return {name: scale(size) for name, size in sizes.items()}


def scaling_of(study: SampledStudy) -> Scaling | None:
    if len(study.settings) < 2:
        return None
    if not (found := _sizes({name: own.results for name, own in study.settings.items()})):
        return None
    axis, sizes = found
    places = np.array([*_places(sizes).values()])
    slope = (places - places.mean()) / (len(places) * places.var())
    trends, ratios, multipliers = {}, [], {}
    for metric in study.results.metrics:
        columns = {name: own.columns[metric.name] for name, own in study.settings.items()}
        baseline, *rows = next(iter(columns.values())).results.rows
        rows = [row for row in rows if row.runs]
        log = metric.log and all(
            (x.scores > 0).all() for column in columns.values() for x in column.seeds.values()
        )
        ratios += [metric.name] if log else []
        unit = "seeds" if study.results.unit == "settings" else study.results.unit
        total = ColumnSum(dict(zip(columns.values(), slope.tolist(), strict=True)), unit, log)
        questions = [{row.name: 1.0, row.against or baseline.name: -1.0} for row in rows]
        verdicts = total.judge(metric, questions)
        trends[metric.name] = {row.name: x for row, x in zip(rows, verdicts, strict=True)}
        if not metric.cost and _has_one_curve([*columns.values()]):
            multipliers[metric.name] = _multipliers(columns, log)
    return Scaling(axis, sizes, trends, ratios, multipliers)


def _sizes(settings: Mapping[str, StudyResults]) -> tuple[str, dict[str, float]] | None:
    """The baseline's parameters; else the one number that the settings change, or are named by."""
    configs = [own.base_config for own in settings.values()]
    values = {key: [x.get(key) for x in configs] for config in configs for key in config}
    changed = {key: own for key, own in values.items() if any(x != own[0] for x in own)}
    candidates: dict[str, list[Any]] = dict(changed) if len(changed) == 1 else {}
    parameters = [own.rows[0].parameters or 0 for own in settings.values()]
    other_data = any(key.startswith("data.") and not _are_sizes(x) for key, x in changed.items())
    if max(parameters) >= LEAST_GROWTH * min(parameters) and not other_data:
        candidates = {"parameters": parameters, **candidates}
    names = [re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?)([kmb]?)", x.lower()) for x in settings]
    candidates["size"] = [x and float(x[1]) * SUFFIXES[x[2]] for x in names]
    for axis, sizes in candidates.items():
        if _are_sizes(sizes, may_be_zero=axis in changed):
            return axis, dict(zip(settings, sizes, strict=True))
    return None


def _are_sizes(values: Sequence[Any], may_be_zero: bool = False) -> bool:
    are_numbers = all(type(x) in (int, float) and 0 <= x < np.inf for x in values)
    return are_numbers and (may_be_zero or all(values)) and len(set(values)) == len(values)


def _is_sound(seeds: SeedScores) -> bool:
    return len(seeds.scores) > 1 and not seeds.unstable and not seeds.failed


def _has_one_curve(columns: Sequence[SampledColumn]) -> bool:
    """The baselines' scores compare with each other, and improve with their compute."""
    rows, metric = [column.results.rows[0] for column in columns], columns[0].metric
    if len(rows) < 3 or not _are_sizes([row.flops for row in rows]):
        return False
    if len({row.sentences for row in rows}) > 1 or not all(_is_sound(x.seeds[0]) for x in columns):
        return False
    if depends_on_tokenizer(metric) and any(other_tokenizer(row, rows[0]) for row in rows):
        return False
    ordered = sorted(columns, key=lambda column: column.results.rows[0].flops or 0)
    steps = np.diff([column.seeds[0].scores.mean() for column in ordered])
    return bool((steps > 0 if metric.goal == "max" else steps < 0).all())


def _multipliers(
    columns: Mapping[str, SampledColumn], log: bool
) -> dict[str, dict[str, Multiplier]]:
    generator = np.random.default_rng(0)

    def gains(column: SampledColumn, i: int) -> Counts:
        """The mean, and then means that other seeds could have given. Higher is better.

        Resampling a few seeds would give too narrow an interval, so the draws are Student's.
        """
        scores = np.log(column.seeds[i].scores) if log else column.seeds[i].scores
        error = scores.std(ddof=1) / np.sqrt(len(scores))
        draws = np.append(0, generator.standard_t(len(scores) - 1, DRAWS))
        return np.asarray(
            (scores.mean() + error * draws) * (1 if column.metric.goal == "max" else -1)
        )

    ordered = sorted(columns.values(), key=lambda column: column.results.rows[0].flops or 0)
    flops = np.array([column.results.rows[0].flops for column in ordered])
    curves = np.maximum.accumulate([gains(column, 0) for column in ordered])
    found: dict[str, dict[str, Multiplier]] = {}
    for setting, column in columns.items():
        for row, i in zip(column.results.rows, column.originals, strict=True):
            if i and row.flops and _is_sound(column.seeds[i]) and not column.mismatch(i, 0):
                multiplier = _read_off(curves, flops / row.flops, gains(column, i))
                found.setdefault(row.name, {})[setting] = multiplier
    return found


def _read_off(curves: Counts, compute: Counts, gains: Counts) -> Multiplier:
    """`curves` is [sizes, draws], and `gains` [draws]."""
    with np.errstate(all="ignore"):
        shares = np.nan_to_num((gains - curves[:-1]) / np.diff(curves, axis=0)).clip(0, 1)
    matched = compute[0] * np.exp(np.diff(np.log(compute)) @ shares)
    matched = np.where(gains < curves[0], 0, np.where(gains > curves[-1], np.inf, matched))
    ends = np.quantile(matched[1:], [ALPHA / 2, 1 - ALPHA / 2], method="nearest").tolist()
    # An end beyond the far side of the range is still bounded by that side.
    low = None if ends[0] == 0 else min(ends[0], float(compute[-1]))
    high = None if ends[1] == np.inf else max(ends[1], float(compute[0]))
    value = float(matched[0].clip(compute[0], compute[-1]))
    if matched[0] == np.inf:
        return Multiplier(value, "at least", low, high)
    return Multiplier(value, None if matched[0] else "at most", low, high)
