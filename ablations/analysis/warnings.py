"""What went wrong with a table's scores, as sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from ablations.analysis import flags
from ablations.analysis.contrasts import estimates
from ablations.analysis.holm import ALPHA
from ablations.analysis.measurements import finished
from ablations.analysis.samples import SampledColumn
from ablations.records.results import CHANCE, StudyResults

if TYPE_CHECKING:
    from ablations.analysis.table import JudgedRow


def column_warnings(column: SampledColumn) -> Iterator[str]:
    metric, cells = column.metric, column.cells.values()
    named = [(column.results.rows[i].name, cell) for i, cell in column.cells.items()]
    if column.examples is None and (seen := {x for cell in cells for x in cell.examples}):
        cause = "cannot all be recomputed on the same examples"
        if any(x.groups == 1 for x in seen):
            cause = "comes from a single group of examples"
        yield (
            f"The runs' {metric.label} {cause}, so its "
            "intervals cover seeds alone and may be too narrow."
        )
    if names := [name for name, cell in named if cell.not_finite]:
        yield f"{metric.label} is not finite in a run of {flags.some_names(names)}: unstable."
    if names := [name for name, cell in named if cell.missing and cell.scores]:
        yield f"Some finished runs of {flags.some_names(names)} have no {metric.label}."
    if (share := max((cell.most_empty for cell in cells), default=0)) > flags.EMPTY_SHARE:
        yield (
            f"Up to {share:.0%} of a run's outputs are empty, which lowers and scatters BLEU. "
            "Beam search can forbid that, as ours does unless decode.min_length is 0."
        )
    if metric.name == "accuracy":
        yield from _at_chance(column)


def _at_chance(column: SampledColumn) -> Iterator[str]:
    """Unless the baseline's 95% interval, over seeds and examples, lies above chance."""
    runs, seeds = finished(column.results.rows[0]), column.seeds[0]
    if not (runs and len(seeds.scores) and (chance := runs[0].trivial.get(CHANCE))):
        return
    [found] = estimates({(0, ""): seeds}, [{(0, ""): 1.0}])
    if (found.interval(ALPHA)[0] if found.standard_error else found.value) <= chance:
        yield (
            f"The baseline is at chance: its accuracy of {found.value:.3f} is not significantly "
            f"above {chance:.3f}."
        )


def row_warnings(rows: Sequence["JudgedRow"], results: StudyResults) -> Iterator[str]:
    metrics = results.metrics

    def flagged(kind: str) -> list[str]:
        return [row.name for row in rows if any(flag.kind == kind for flag in row.flags)]

    def with_seeds(n: int) -> list[str]:
        return [
            row.name
            for row in rows
            if any(score.n == n and not score.survivors for score in row.scores.values())
            and not (row.count("pending") or row.count("running") or row.awaits_retry)
        ]

    if names := flagged("learned nothing"):
        yield f"Runs of {flags.some_names(names)} learned nothing beyond word frequencies."
    if (names := flagged("tokenizer")) and any(map(flags.depends_on_tokenizer, metrics)):
        yield (
            "Perplexities from different tokenizers cannot be compared, so there is no verdict "
            f"on perplexity for {flags.some_names(names)}."
        )
    if len(rows) == 1:
        return
    if any(score.survivors for score in rows[0].scores.values()):
        yield "The baseline is unstable, so no variant gets an interval."
    if results.unit == "seeds" and (names := with_seeds(1)):
        yield f"One seed gives no verdict: {flags.some_names(names)}."
    if names := with_seeds(2):
        yield f"Two seeds say little about the noise; use three or more: {flags.some_names(names)}."
    for metric in metrics:
        names = [row.name for row in rows if row.scores[metric.name].reason == "no variation"]
        if names and not (metric.extra or metric.cost):
            what = "seed" if results.unit == "seeds" else "choice of examples"
            yield (
                f"The {what} changes nothing in {metric.label}, so there is no verdict for "
                f"{flags.some_names(names)}."
            )


def merged(warnings: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """Of settings or benchmarks. One that they don't all have says where it applies."""
    places: dict[str, list[str]] = {}
    for name, own in warnings.items():
        for warning in own:
            places.setdefault(warning, []).append(name)
    for warning, names in places.items():
        yield warning if len(names) == len(warnings) else f"{', '.join(names)}: {warning}"
