"""The options that say how results from outside are laid out, and how they are judged."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ablations.compare.metric_names import Goal, goal_in_name, is_perplexity, usual_goal
from ablations.records.margins import Margin, WrittenMargin
from ablations.records.results import Metric, StudyResults
from lightning_modules.errors import InputError


@dataclass(frozen=True)
class Layout:
    """What the columns of a table, or the params of an experiment, stand for."""

    by: tuple[str, ...]
    metrics: tuple[str, ...]
    across: tuple[str, ...] = ()
    example: tuple[str, ...] = ()
    group: str | None = None
    pool: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.group and not self.example:
            raise InputError("--group needs --example, the column with each example's id.")
        if twice := [name for name in self.columns if self.columns.count(name) > 1]:
            raise InputError(f"The column '{twice[0]}' is named by two options. Choose one.")

    @property
    def columns(self) -> list[str]:
        """All but the pooled ones."""
        return [*self.by, *self.metrics, *self.across, *self.example, *filter(None, [self.group])]


@dataclass(frozen=True)
class Judging:
    goals: Sequence[str] = ()
    margins: Sequence[str] = ()
    base: str | None = None
    average: bool = False

    def empty_study(
        self, title: str, names: Sequence[str], stated: Mapping[str, Goal | None]
    ) -> StudyResults:
        """`stated` are the directions that the source gives, or None where it casts doubt."""
        metrics, margins = _metrics(names, self.goals, stated), given_margins(self.margins, names)
        name = title.partition(", by ")[0]
        return StudyResults(name, None, metrics, [], title, margins, average=self.average)


def _keyed(option: str, text: str, metrics: Sequence[str]) -> tuple[str | None, str]:
    """`[KEY=]VALUE` -> the metric, if one is named, and the value."""
    key, _, value = text.rpartition("=")
    if not key:
        return None, value
    if key in metrics or key.lower() in metrics:
        return key if key in metrics else key.lower(), value
    raise InputError(f"{option} {text}: the metrics are {', '.join(metrics)}.")


def given_margins(texts: Sequence[str], metrics: Sequence[str]) -> dict[str, WrittenMargin]:
    margins = {}
    for text in texts:
        key, value = _keyed("--margin", text, metrics)
        try:
            margins[key or metrics[0]] = Margin.parse(value).written
        except ValueError as error:
            raise InputError(f"--margin {text}: a margin {error}.") from None
    return margins


def _metrics(
    names: Sequence[str], texts: Sequence[str], stated: Mapping[str, Goal | None]
) -> list[Metric]:
    given: dict[str | None, Goal] = {}
    for text in texts:
        key, value = _keyed("--goal", text, names)
        if value not in ("min", "max"):
            raise InputError(f"--goal {text}: a goal is min or max.")
        given[key] = "min" if value == "min" else "max"
    others = [name for name in names if name not in given]
    for name in others:
        bare, named = given.get(None), stated.get(name, goal_in_name(name))
        choices = " or ".join(f"--goal {shlex.quote(f'{name}={x}')}" for x in ("min", "max"))
        if bare and named and bare != named and len(others) > 1:
            raise InputError(
                f"--goal {bare} would also hold for {name}, whose name says the opposite. "
                f"Give it its own goal: {choices}."
            )
        if (goal := bare or stated.get(name, named or usual_goal(name))) is None:
            raise InputError(f"Is a lower or a higher {name} better? Add {choices}.")
        given[name] = goal
    return [Metric(name, name, given[name], log=is_perplexity(name)) for name in names]


def with_base(results: StudyResults, name: str | None) -> StudyResults:
    """Moves the baseline first, and keeps as each variant's changes what differs from it."""
    base = next((row for row in results.rows if name in (None, row.name)), None)
    if base is None:
        names = ", ".join(f"'{row.name}'" for row in results.rows)
        raise InputError(f"--base: there is no variant '{name}'. The variants are {names}.")
    rows = [
        replace(row, changes={k: v for k, v in row.changes.items() if v != base.changes[k]})
        for row in sorted(results.rows, key=lambda row: row is not base)
    ]
    return replace(results, rows=rows)
