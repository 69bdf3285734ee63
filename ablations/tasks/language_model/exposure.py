"""What training sees: each source's share and passes, and what it holds of the evaluation sets."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ablations.records.plan import PlannedMetric, Setup
from ablations.records.results import EVALUATION_SETS
from ablations.tasks.abilities import FinishedVariant
from ablations.tasks.contract import Config
from ablations.tasks.language_model.data_keys import weights_in
from ablations.tasks.language_model.inputs import encoded_text_of, mixture_of, stream_shares
from ablations.tasks.lightning.model_settings import same_data
from lightning_modules.data.mixture import Mixture
from lightning_modules.data.readers.records import listed
from lightning_modules.language_model.shares import window_counts

CONTAMINATION = "contamination"
"""Among a setup's details: by evaluation set and source, the share of its words that are there."""
_NOTABLE_SHARE = 0.01

Shares = Mapping[str, Mapping[str, float]]


def usage_metrics(config: Config) -> list[PlannedMetric]:
    return [
        PlannedMetric(name=f"{kind}_{name}", label=f"{name} {kind}", goal="min", cost=True)
        for name in weights_in(config)
        for kind in ("share", "passes")
    ]


def source_usage(setup: Setup, cache: Path) -> dict[str, float]:
    """Counted from the windows that training gets. The passes include a parent's."""
    tokens, own, first = Counter[object](), {}, 0
    for stage in reversed(setup.with_parent()):
        config, text = stage.config, encoded_text_of(stage, cache)
        shares, context = stream_shares(config, text), config["model.context"]
        last = first + config["train.steps"] * (config["train.batch_tokens"] // context)
        before, after = window_counts(shares, first), window_counts(shares, last)
        own, first = {x: (after[x] - before[x]) * context for x in shares}, last
        tokens.update(own)
    usage = {}
    for name in weights_in(setup.config):
        stream = text.sources[name]
        usage[f"share_{name}"] = own[stream] / sum(own.values())
        usage[f"passes_{name}"] = tokens[stream] / stream.tokens
    return usage


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def usage_note(setup: Setup, cache: Path) -> str:
    usage = source_usage(setup, cache)
    parts = (
        f"{name} {_number(100 * usage[f'share_{name}'])}% ({_number(passes)} passes)"
        for name in weights_in(setup.config)
        if (passes := usage[f"passes_{name}"])
    )
    whose = "The parent's mix" if setup.is_parent else "A mix"
    return f"{whose}: {', '.join(parts)}."


def repetition_warnings(variants: Sequence[FinishedVariant]) -> Iterator[str]:
    repeats: dict[str, list[str]] = {}
    for variant in variants:
        record = variant.runs[0].record() if variant.runs else None
        for name in weights_in(variant.setup.config):
            if record and (passes := record.costs.get(f"passes_{name}", 0)) > 1:
                repeats.setdefault(name, []).append(f"{_number(passes)} in '{variant.name}'")
    for name, passes_by_variant in repeats.items():
        yield f"The source '{name}' is repeated. Its passes: {listed(passes_by_variant)}."


def contamination_of(trained_on: Mixture, scored_on: Mixture, cache: Path) -> Shares:
    """A split is checked where it is held out of one source, and not of the others."""
    from lightning_modules.data.contamination import contamination

    splits = [x for x in EVALUATION_SETS if x in scored_on.held_out]
    names = [*(splits if len(trained_on.sources) > 1 else ()), *scored_on.benchmarks]
    found = {
        source: contamination(scored_on, names, text, cache / "corpora")
        for source, text in (trained_on.training.items() if names else ())
    }
    return {name: {source: own[name] for source, own in found.items()} for name in names}


def _occurrence(name: str, shares: Mapping[str, float], whose: str = "the") -> str:
    what = EVALUATION_SETS.get(name, f"benchmark '{name}'")
    parts = (f"{x:.1%} in {source or f'{whose} training text'}" for source, x in shares.items())
    return f"Contamination of the {what}: {', '.join(parts)}."


def contamination_notes(setup: Setup, cache: Path) -> list[str]:
    found = setup.details.get(CONTAMINATION, {}) if setup.splits else {}
    notes = [_occurrence(name, shares) for name, shares in found.items()]
    if setup.parent and not same_data(setup, setup.parent):
        found = contamination_of(mixture_of(setup.parent, cache), mixture_of(setup, cache), cache)
        notes += [_occurrence(name, shares, "the parent's") for name, shares in found.items()]
    return notes


def contamination_warnings(variants: Sequence[FinishedVariant], split: str) -> Iterator[str]:
    for setup in (variant.setup for variant in variants):
        for name, shares in setup.details.get(CONTAMINATION, {}).items():
            notable = {source: x for source, x in shares.items() if x >= _NOTABLE_SHARE}
            if notable and (name == split or name not in EVALUATION_SETS):
                yield f"{_occurrence(name, notable)} Training on that text flatters the score."
