"""Our language model as a task."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ablations.records.plan import PlannedMetric, Setup
from ablations.store.folders import TrainingFolder
from ablations.tasks.abilities import Estimate, Finding, Model, Size
from ablations.tasks.benchmarks import (
    BENCHMARKS,
    benchmarks_in,
    edited_benchmarks,
    read_benchmarks,
    resolve_benchmarks,
    without_benchmarks,
)
from ablations.tasks.contract import Config, Work
from ablations.tasks.language_model.inputs import corpus_of, encoded_text_of, typed_config
from ablations.tasks.language_model.metrics import scorer
from ablations.tasks.lightning import model_settings
from ablations.tasks.lightning.task import LightningTask
from lightning_modules.data.benchmarks import with_benchmarks
from lightning_modules.data.config import TextConfig
from lightning_modules.data.readers.records import counted
from lightning_modules.data.text_corpus import TextCorpus, prepare_text, prepare_text_benchmark
from lightning_modules.errors import InputError, SettingError
from lightning_modules.language_model.config import LanguageModelConfig
from lightning_modules.language_model.prompts import one_line, prompts
from lightning_modules.metrics import Counts
from lightning_modules.training.config import MATHS_VERSION

if TYPE_CHECKING:
    from torch import nn

    from ablations.tasks.lightning.trainers import Training

UNHASHED = {
    BENCHMARKS,
    "train.lr_scale",
    *(f"data.{x}" for x in TextConfig.model_fields if x != "version"),
}
"""They act through what is hashed: the resolved learning rate, and each split's text."""

_MANY_EPOCHS = 20
_USUAL_BYTES = 3
"""In a learned subword."""


def _vocab_size(config: Config, setup: Setup | None, cache: Path) -> int:
    return encoded_text_of(setup, cache).vocab_size if setup else config["tokenizer.vocab_size"]


class LanguageModelTask(LightningTask):
    revision = 3
    presets, examples = "language_model", "segments of text"
    scores_benchmarks = True
    usage = (
        "ablate generate {run} 'A prompt'",
        "ablate attention {run} 'Some text.' -o attention.html",
    )

    @cached_property
    def _corpus(self) -> Callable[[TextConfig, Path], TextCorpus]:
        return cache(prepare_text)

    @cached_property
    def _benchmark(self) -> Callable[[str, Path, TextConfig, Path], TextCorpus]:
        return cache(prepare_text_benchmark)

    def _benchmark_reader(self, config: Config, cache: Path) -> Callable[[str, Path], TextCorpus]:
        data = typed_config(config).data
        return lambda name, path: self._benchmark(name, path, data, cache / "corpora")

    def resolve(self, settings: Config) -> Config:
        config = model_settings.resolve(LanguageModelConfig, without_benchmarks(settings))
        return config | resolve_benchmarks(settings, need_data=True)

    def cautions(self, config: Config, chosen: Sequence[str]) -> list[str]:
        typed = typed_config(config)
        cautions = model_settings.recipe_cautions(typed.train, chosen)
        tokens, context = typed.train.batch_tokens, typed.model.context
        if tokens % context:
            cautions.append(
                f"A step holds whole windows of model.context ({context}), so it has "
                f"{tokens - tokens % context:,} tokens and not train.batch_tokens ({tokens:,})."
            )
        if typed.model.positions == "learned" and context > typed.model.max_positions:
            cautions.append(
                f"model.context is {context}; positions past model.max_positions "
                f"({typed.model.max_positions}) share the table's last row."
            )
        return cautions

    def set_up(self, config: Config, cache: Path) -> Setup:
        corpus = self._corpus(typed_config(config).data, cache / "corpora")
        plugins = model_settings.fingerprints(config)
        hashed = model_settings.identity(config, plugins, UNHASHED)
        scoring = {"evaluate.contexts": hashed.pop("evaluate.contexts")}
        benchmarks = list(read_benchmarks(config, self._benchmark_reader(config, cache)))
        corpus = with_benchmarks(corpus, benchmarks)
        evaluated = {name: x for name, x in corpus.digests.items() if name != "train"}
        return Setup(
            task=self.name,
            config=config,
            training_identity=hashed | {"data": corpus.digests["train"], "maths": MATHS_VERSION},
            evaluation_identity=scoring | {"data": evaluated},
            data_label=corpus.label,
            corpus=corpus.folder.name,
            benchmark_corpora=[x.folder.name for x in benchmarks],
            grouped=bool(corpus.groups),
            plugins=plugins,
            splits=list(evaluated),
            sizes=dict(corpus.sizes),
            notes=[note for x in (corpus, *benchmarks) for note in x.notes],
        )

    def prepare(self, setup: Setup, cache: Path) -> list[str]:
        config, files = typed_config(setup.config), corpus_of(setup, cache).files
        streams, notes = encoded_text_of(setup, cache).streams, []
        for split, stream in streams.items():
            lengths = {"model.context": config.model.context}
            if split != "train":
                lengths["evaluate.contexts"] = max(config.evaluate.contexts, default=0)
            for key, length in lengths.items():
                if stream.tokens < length:
                    raise SettingError(
                        f"the {split} text ({files[split]}) has {counted(stream.tokens, 'token')}, "
                        f"fewer than one window of {key} ({length:,}). Give more text, or lower "
                        "that.",
                        key,
                    )
        epochs = config.train.steps * config.train.batch_tokens / streams["train"].tokens
        if epochs > _MANY_EPOCHS:
            notes.append(f"Training reads the text {epochs:,.0f} times, so expect overfitting.")
        return notes

    def changed_data(self, setup: Setup, cache: Path) -> list[str]:
        edited = edited_benchmarks(setup, self._benchmark_reader(setup.config, cache))
        return [*self._changed_splits(setup, cache), *edited]

    def _changed_splits(self, setup: Setup, cache: Path) -> list[str]:
        data = typed_config(setup.config).data
        if data.path is None or not Path(data.path).exists():
            return []
        hashed = {"train": setup.training_identity["data"], **setup.evaluation_identity["data"]}
        try:
            corpus = self._corpus(data, cache / "corpora")
        except InputError:
            return [data.path]
        splits = hashed.keys() - benchmarks_in(setup.config)
        changed = [x for x in hashed if x in splits and corpus.digests.get(x) != hashed[x]]
        return list(dict.fromkeys(corpus.files.get(split, data.path) for split in changed))

    def describe(self, setup: Setup) -> str:
        config = typed_config(setup.config)
        model, tokenizer = config.model, config.tokenizer
        kind = "BPE" if tokenizer.type == "bpe" else tokenizer.type
        units = "bytes" if kind == "bytes" else f"at most {tokenizer.vocab_size:,} {kind} subwords"
        size = f" ({setup.sizes['train']:,} bytes of training text)" if setup.sizes else ""
        return (
            f"a decoder-only Transformer of {counted(model.decoder_depth, 'layer')} of width "
            f"{model.d_model} ({model_settings.describe_layers(model)}) on {setup.data_label}"
            f"{size} as {units}, in windows of {model.context:,}, trained for "
            f"{model_settings.describe_recipe(config.train)}"
        )

    def cost(self, setup: Setup) -> float:
        """In multiply-adds of training, and a third of that for each token that is scored."""
        config = typed_config(setup.config)
        model, vocab = config.model, config.tokenizer.vocab_size
        attention = model.heads * (model.key_width + model.value_width)
        weights = model.d_model * (2 * attention + 2 * model.d_ff)

        def per_token(context: int) -> float:
            return model.decoder_depth * (weights + attention * context) + model.d_model * vocab

        held_out = sum(setup.sizes.get(split, 0) for split in setup.splits)
        scored = held_out / (1 if config.tokenizer.type == "bytes" else _USUAL_BYTES)
        scoring = scored / 3 * sum(map(per_token, {model.context, *config.evaluate.contexts}))
        return config.train.steps * config.train.batch_tokens * per_token(model.context) + scoring

    def from_counts(self, metric: str) -> Callable[[Counts], Counts] | None:
        return scorer(metric) if metric.startswith(("bits_per_byte", "perplexity")) else None

    def metrics(self, setup: Setup) -> list[PlannedMetric]:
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
            per_token.model_copy(update={"curve": "valid_loss"}),
            *longer,
            *model_settings.COSTS,
        ]

    def size(self, config: Config, setup: Setup | None, cache: Path, flops: bool = True) -> Size:
        from ablations.tasks.language_model.training import planned_size, skeleton
        from lightning_modules.training.costs import count_parameters

        with model_settings.attributing_errors_to_plugins(config):
            shape = typed_config(config), _vocab_size(config, setup, cache)
            return planned_size(*shape) if flops else Size(count_parameters(skeleton(*shape)))

    def skeleton(self, config: Config) -> "nn.Module":
        from ablations.tasks.language_model.training import skeleton

        return skeleton(typed_config(config), config["tokenizer.vocab_size"])

    def check(self, config: Config, base: Config | None) -> list[Finding]:
        from ablations.tasks.language_model.training import check_config

        return check_config(config, base)

    def probe(self, work: Work) -> Estimate:
        from ablations.tasks.language_model.training import probe_setup

        return probe_setup(work.setup, work.cache)

    def texts(self, setup: Setup, cache: Path, split: str) -> list[tuple[str, str]]:
        try:
            found = prompts(corpus_of(setup, cache), split)
        except (OSError, InputError):  # the cache may be deleted; the results stay good
            return []
        return [(one_line(prompt), one_line(rest)) for prompt, rest in found]

    def training(self, work: Work) -> "Training":
        from ablations.tasks.language_model.training import LanguageModelTraining

        return LanguageModelTraining(work.setup, work.run.seed, work.cache, work.host)

    def open(self, setup: Setup, folder: TrainingFolder) -> Model:
        from ablations.tasks.language_model.model import TrainedLanguageModel

        return TrainedLanguageModel(setup, folder)
