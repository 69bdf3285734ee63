"""What a reader must know about a variant or a table before trusting its verdicts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ablations.analysis.measurements import finished
from ablations.records.results import Metric, RowResult, RunResult

UNEQUAL_SHARE = 0.1
"""Parameters or compute differ much from the baseline's beyond this share of it."""
EMPTY_SHARE = 0.02
"""Of a run's outputs. This many empty ones cost about as much BLEU as seeds differ by."""
HARDWARE = ("hardware", "processor", "threads")
"""The keys of a run's environment that its time and memory depend on."""
MOST_NAMES = 4


@dataclass(frozen=True)
class Flag:
    kind: Literal["learned nothing", "parameters", "compute", "tokenizer"]
    message: str


def row_flags(row: RowResult, baseline: RowResult, metrics: Sequence[Metric]) -> Iterator[Flag]:
    runs, whose = finished(row), f"'{row.against}' variant's" if row.against else "baseline's"
    if trivial := sum(_learned_nothing(run, metrics) for run in runs):
        yield Flag(
            "learned nothing",
            f"{trivial} of {len(runs)} runs learned nothing (no better than word frequencies)",
        )
    if ratio := _unequal(row.parameters, baseline.parameters):
        yield Flag("parameters", f"{ratio:.2f}× the {whose} parameters")
    if ratio := _unequal(row.flops, baseline.flops):
        yield Flag("compute", f"{ratio:.2f}× the {whose} compute")
    if other_tokenizer(row, baseline):
        yield Flag("tokenizer", f"another tokenizer than the {whose}")


def other_tokenizer(row: RowResult, baseline: RowResult) -> bool:
    ours, theirs = (
        {run.tokenizer for run in finished(r) if run.tokenizer} for r in (row, baseline)
    )
    return bool(ours and theirs) and ours != theirs


def scored_differently(row: RowResult, baseline: RowResult, metric: Metric) -> bool:
    """BLEU over characters, say, is on another scale than BLEU over words."""
    signatures = (run.signatures.get(metric.name, "") for x in (row, baseline) for run in x.runs)
    return len({part for x in signatures for part in x.split("|") if part.startswith("tok:")}) > 1


def other_hardware(row: RowResult, baseline: RowResult) -> bool:
    ours, theirs = (
        {tuple(map(run.environment.get, HARDWARE)) for run in finished(r)} for r in (row, baseline)
    )
    return bool(ours and theirs) and ours != theirs


def depends_on_tokenizer(metric: Metric) -> bool:
    return "perplexity" in metric.name


def environments(rows: Sequence[RowResult]) -> dict[str, dict[str, list[str]]]:
    """For each key and value, the variants whose runs had it."""
    seen: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        for run in finished(row):
            for key, value in run.environment.items():
                seen[key][value].append(row.name)
    return seen


def mixed_environments(rows: Sequence[RowResult]) -> Iterator[str]:
    for key, values in environments(rows).items():
        if len(values) > 1:
            uses = "; ".join(f"{value} in {some_names(names)}" for value, names in values.items())
            yield f"The runs differ in {key}: {uses}."


def some_names(names: Sequence[str], kind: str = "variants") -> str:
    quoted = [f"'{name}'" for name in dict.fromkeys(names)]
    if len(quoted) > MOST_NAMES:
        quoted[MOST_NAMES - 1 :] = [f"{len(quoted) - MOST_NAMES + 1} more {kind}"]
    return listed(quoted)


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _learned_nothing(run: RunResult, metrics: Sequence[Metric]) -> bool:
    for metric in metrics:
        score, trivial = run.metrics.get(metric.name), run.trivial.get(metric.name)
        if score is None or trivial is None:
            continue
        if score >= trivial if metric.goal == "min" else score <= trivial:
            return True
    return False


def _unequal(ours: float | None, baseline: float | None) -> float | None:
    """The ratio, if it is far from 1."""
    return (
        ours / baseline
        if ours and baseline and abs(ours - baseline) > UNEQUAL_SHARE * baseline
        else None
    )
