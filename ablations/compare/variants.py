"""Runs from any source, grouped into variants in which each seed counts once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ablations.compare.columns import DATA_SET, REPLICATE, STEP, flags, value_of
from ablations.records.results import RowResult, RunResult
from lightning_modules.data.readers.records import listed
from lightning_modules.errors import InputError

LAST_VALUE = "A run's score is the value at its last logged step."
_BASELINE_NAMES = ("base", "baseline", "control", "default")


@dataclass(frozen=True)
class ListedRun:
    result: RunResult
    variant: tuple[str, ...]
    """Its value for each `--by`."""
    seed: tuple[object, ...] | None
    settings: Mapping[str, str]
    clocks: Mapping[str, float]
    """Each grows with time, as a start time or the number of an attempt does."""
    progress: Mapping[str, str] = field(default_factory=dict)
    """The step or epoch at which it was scored."""
    column: str = ""
    """The name of its setting or benchmark."""

    @property
    def has_outcome(self) -> bool:
        return self.result.status in ("finished", "diverged")


def name_of(keys: Sequence[str], values: Sequence[str]) -> str:
    """A variant's name or a setting's, from its value for each `--by` or `--across`."""
    pairs = (f"{key}={value}" for key, value in zip(keys, values, strict=True))
    return ", ".join(values if len(keys) == 1 else pairs)


def variant_rows(runs: Sequence[ListedRun], by: Sequence[str]) -> list[RowResult]:
    """Without runs, in the order of their first runs, and a baseline by name first."""
    variants = dict.fromkeys(run.variant for run in runs)
    return [
        RowResult(name_of(by, values), [], dict(zip(by, values, strict=True)))
        for values in sorted(variants, key=lambda x: ", ".join(x).lower() not in _BASELINE_NAMES)
    ]


def group_runs(
    runs: Sequence[ListedRun], by: Sequence[str], pooled: Sequence[str]
) -> tuple[dict[str, list[RunResult]], list[str]]:
    """The runs that count, by their variant's name; and warnings."""
    groups: dict[tuple[str, ...], list[ListedRun]] = defaultdict(list)
    for run in runs:
        groups[run.variant].append(run)
    variants, warnings = {}, []
    for values in groups:
        name = name_of(by, values)
        seeds = _attempts_by_seed(groups[values], name)
        _refuse_mixed_settings(groups[values], name, pooled)
        kept = [_latest(attempts, name).result for attempts in seeds]
        if repeats := len(groups[values]) - len(kept):
            warnings.append(
                f"'{name}': left out {repeats} of {len(groups[values])} runs, which repeat another "
                "run's seed and settings. The latest that finished or diverged counts."
            )
        variants[name] = kept
    return variants, warnings


def _differing(cells: Sequence[Mapping[str, str]]) -> list[str]:
    names = dict.fromkeys(name for run in cells for name in run)
    return [x for x in names if len({value_of(run.get(x, "").lower()) for run in cells}) > 1]


def _attempts_by_seed(runs: Sequence[ListedRun], name: str) -> list[list[ListedRun]]:
    """A script run twice is no new seed, nor is each epoch of one run."""
    seeds: dict[object, list[ListedRun]] = defaultdict(list)
    for number, run in enumerate(runs):
        settings = [(k, value_of(v.lower())) for k, v in run.settings.items() if v]
        identity = run.seed, frozenset(x for x in settings if not STEP.fullmatch(x[0]))
        seeds[number if run.seed is None else identity].append(run)
    for attempts in seeds.values():
        finished = [run for run in attempts if run.result.status == "finished"]
        if steps := _differing([run.progress for run in finished]):
            raise InputError(
                f"{finished[1].result.id}: '{name}' has one seed at several values of {steps[0]}, "
                f"but each line must be one run. Keep each run's last line, or add --by {steps[0]}."
            )
    return list(seeds.values())


def _refuse_mixed_settings(runs: Sequence[ListedRun], name: str, pooled: Sequence[str]) -> None:
    settings = [run.settings for run in runs if run.has_outcome]
    mixed = [x for x in _differing(settings) if x not in pooled and not REPLICATE.fullmatch(x)]
    if mixed:
        values = list(dict.fromkeys(run.get(mixed[0]) or "none" for run in settings))
        others = f" and in {listed(mixed[1:])}" if mixed[1:] else ""
        data = list(filter(DATA_SET.fullmatch, mixed)) or mixed[:1]
        raise InputError(
            f"The runs of '{name}' differ in {mixed[0]} ({listed(values)}){others}, so they may "
            f"not be seeds of one variant. Add {flags('--across', data)} to give each a column, "
            f"{flags('--by', mixed)} to compare them as variants, or {flags('--pool', mixed)} to "
            "count them all as its seeds."
        )


def _latest(attempts: Sequence[ListedRun], name: str) -> ListedRun:
    """Their order in a table says nothing: trackers export the newest first, scripts append."""
    ended = [run for run in attempts if run.has_outcome]
    if not ended:
        return attempts[-1]

    def agree(runs: Sequence[ListedRun]) -> bool:
        return all(run.result.metrics == runs[0].result.metrics for run in runs)

    latest = ended
    for clock in ended[0].clocks:
        if all(clock in run.clocks for run in ended):
            last = max(run.clocks[clock] for run in ended)
            latest = [run for run in latest if run.clocks[clock] == last]
    if agree(ended) or (latest and agree(latest)):
        return (latest or ended)[-1]
    raise InputError(
        f"'{name}' has seed {ended[0].result.seed} more than once, with different results "
        f"({listed([run.result.id for run in ended])}), and nothing says which is the latest. "
        "Delete those that should not count, or add --by for what tells them apart. In a table, "
        "a column 'created' with times such as 2026-03-02 14:00 also decides it."
    )
