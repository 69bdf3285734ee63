"""The language model's metrics, from the counts that a run stores."""

from collections.abc import Callable

from lightning_modules.metrics import Counts, bits_per_byte, perplexity


def scorer(metric: str) -> Callable[[Counts], Counts]:
    return perplexity if metric.startswith("perplexity") else bits_per_byte
