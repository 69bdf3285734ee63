"""The language model's metrics, from the counts that a run stores."""

from collections.abc import Callable

from ablations.records.plan import PlannedMetric, Setup
from ablations.tasks.language_model.exposure import usage_metrics
from ablations.tasks.language_model.inputs import QUESTIONS
from ablations.tasks.lightning.model_settings import COSTS
from ablations.tasks.reported_metrics import mean_of_counts
from lightning_modules.metrics import Counts, bits_per_byte, perplexity

_OF_QUESTIONS = [
    PlannedMetric(name="accuracy", label="accuracy", goal="max", needs_a_benchmark=True),
    PlannedMetric(
        name="probability",
        label="probability of the right answer",
        goal="max",
        needs_a_benchmark=True,
    ),
    PlannedMetric(
        name="accuracy_norm",
        label="normalized accuracy",
        goal="max",
        needs_a_benchmark=True,
        extra=True,
    ),
]


def scorer(metric: str) -> Callable[[Counts], Counts] | None:
    if metric.startswith(("bits_per_byte", "perplexity")):
        return perplexity if metric.startswith("perplexity") else bits_per_byte
    return mean_of_counts if any(x.name == metric for x in _OF_QUESTIONS) else None


def planned_metrics(setup: Setup) -> list[PlannedMetric]:
    bits = PlannedMetric(name="bits_per_byte", label="bits per byte", goal="min")
    per_token = PlannedMetric(
        name="perplexity", label="perplexity", goal="min", log=True, per_token=True
    )
    longer = [
        metric.model_copy(
            update={
                "name": f"{metric.name}_{length}",
                "label": f"{metric.label} at {length}",
                "extra": metric is per_token,
            }
        )
        for metric in (bits, per_token)
        for length in setup.config["evaluate.contexts"]
    ]
    return [
        bits.model_copy(update={"curve": "valid_bits_per_byte"}),
        # Beside benchmarks it would double the tables, and say what bits per byte does.
        per_token.model_copy(
            update={"curve": "valid_loss", "extra": bool(setup.benchmark_corpora)}
        ),
        *longer,
        *(_OF_QUESTIONS if setup.details.get(QUESTIONS) else ()),
        *COSTS,
        *usage_metrics(setup.config),
    ]
