"""Our language model as a task."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ablations.records.plan import PlannedMetric, Setup
from ablations.store.folders import TrainingFolder
from ablations.tasks.abilities import Estimate, Finding, FinishedVariant, Model, Size
from ablations.tasks.contract import Config, Work
from ablations.tasks.language_model import exposure
from ablations.tasks.language_model.data_keys import (
    MIX,
    keys_of_source,
    resolve_data_keys,
    sources_in,
    weights_in,
    without_data_keys,
)
from ablations.tasks.language_model.data_reader import DIGESTS, DataReader
from ablations.tasks.language_model.inputs import (
    QUESTIONS,
    encoded_text_of,
    mixture_of,
    shares_in,
    typed_config,
)
from ablations.tasks.language_model.metrics import planned_metrics, scorer
from ablations.tasks.lightning import model_settings
from ablations.tasks.lightning.task import LightningTask
from lightning_modules.data.config import TextConfig
from lightning_modules.data.readers.records import counted, listed
from lightning_modules.errors import InputError, SettingError
from lightning_modules.language_model.config import LanguageModelConfig
from lightning_modules.language_model.prompts import one_line, prompts
from lightning_modules.metrics import Counts
from lightning_modules.training.config import MATHS_VERSION

if TYPE_CHECKING:
    from torch import nn

    from ablations.tasks.lightning.trainers import Training

UNHASHED = {"train.lr_scale", *(f"data.{x}" for x in TextConfig.model_fields if x != "version")}
"""They act through what is hashed: the resolved learning rate, and each split's text."""

_MANY_EPOCHS = 20
_USUAL_BYTES = 3
"""In a learned subword."""


def _vocab_size(config: Config, setup: Setup | None, cache: Path) -> int:
    return encoded_text_of(setup, cache).vocab_size if setup else config["tokenizer.vocab_size"]


def _require_a_window(what: str, tokens: int, lengths: Config, *keys: str) -> None:
    for key, length in lengths.items():
        if tokens < length:
            raise SettingError(
                f"{what} has {counted(tokens, 'token')}, fewer than one window of {key} "
                f"({length:,}). Give more text, or lower that.",
                key,
                *keys,
            )


class LanguageModelTask(LightningTask):
    revision = 3
    presets, examples = "language_model", "segments of text"
    scores_benchmarks = True
    usage = (
        "ablate generate {run} 'A prompt'",
        "ablate attention {run} 'Some text.' -o attention.html",
    )

    @cached_property
    def _reader(self) -> DataReader:
        return DataReader()

    def resolve(self, settings: Config) -> Config:
        data_keys = resolve_data_keys(settings)
        return model_settings.resolve(LanguageModelConfig, without_data_keys(settings)) | data_keys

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
        data = self._reader.read(config, cache / "corpora")
        corpora, is_mixture = data.sources.values(), bool(weights_in(config))
        plugins = model_settings.fingerprints(config)
        hashed = model_settings.identity(without_data_keys(config), plugins, UNHASHED)
        scoring = {"evaluate.contexts": hashed.pop("evaluate.contexts")}
        details: Config = {
            QUESTIONS: list(data.questions),
            exposure.CONTAMINATION: exposure.contamination_of(data, data, cache),
        }
        if is_mixture:
            shares, sources = shares_in(config), sources_in(config)
            hashed[MIX] = [[name, str(shares[name]), x.version] for name, x in sources.items()]
            details[DIGESTS] = [x.digests for x in corpora]
        evaluated = {name: x for name, x in data.digests.items() if name != "train"}
        folders = [x.folder.name for x in corpora]
        return Setup(
            task=self.name,
            config=config,
            training_identity=hashed | {"data": data.digests["train"], "maths": MATHS_VERSION},
            evaluation_identity=scoring | {"data": evaluated},
            data_label=listed(list(dict.fromkeys(x.label for x in corpora)), most=3),
            corpus=None if is_mixture else folders[0],
            source_corpora=folders if is_mixture else [],
            benchmark_corpora=[x.folder.name for x in data.benchmarks.values()],
            grouped=any(data.groups(name) for name in data.held_out),
            plugins=plugins,
            splits=list(evaluated),
            sizes=data.sizes,
            notes=data.notes,
            details={key: x for key, x in details.items() if x},
        )

    def prepare(self, setup: Setup, cache: Path) -> list[str]:
        data, text = mixture_of(setup, cache), encoded_text_of(setup, cache)
        config = typed_config(setup.config)
        window = {"model.context": config.model.context}
        for name, stream in text.sources.items():
            what = f"the source '{name}'" if name else "the train text"
            what += f" ({data.sources[name].files['train']})"
            _require_a_window(what, stream.tokens, window, *keys_of_source(name))
        window["evaluate.contexts"] = max(config.evaluate.contexts, default=0)
        for split, streams in text.held_out.items():
            files = listed([x.corpus.files[x.split] for x in data.held_out[split]])
            _require_a_window(f"the {split} text ({files})", max(x.tokens for x in streams), window)
        notes = exposure.contamination_notes(setup, cache)
        if weights_in(setup.config):
            return [*notes, exposure.usage_note(setup, cache)]
        [stream] = text.sources.values()
        if (
            epochs := config.train.steps * config.train.batch_tokens / stream.tokens
        ) > _MANY_EPOCHS:
            notes.append(f"Training reads the text {epochs:,.0f} times, so expect overfitting.")
        return notes

    def review(self, variants: Sequence[FinishedVariant], split: str) -> list[str]:
        contaminated = dict.fromkeys(exposure.contamination_warnings(variants, split))
        return [*exposure.repetition_warnings(variants), *contaminated]

    def changed_data(self, setup: Setup, cache: Path) -> list[str]:
        return list(dict.fromkeys(self._reader.changes(setup, cache / "corpora")))

    def describe(self, setup: Setup) -> str:
        config = typed_config(setup.config)
        model, tokenizer = config.model, config.tokenizer
        kind = "BPE" if tokenizer.type == "bpe" else tokenizer.type
        units = "bytes" if kind == "bytes" else f"at most {tokenizer.vocab_size:,} {kind} subwords"
        size = f" ({setup.sizes['train']:,} bytes of training text)" if setup.sizes else ""
        if weights_in(setup.config):
            shares = (f"{float(x):.1%} {name}" for name, x in shares_in(setup.config).items() if x)
            size += f", mixed as {', '.join(shares)},"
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
        return scorer(metric)

    def metrics(self, setup: Setup) -> list[PlannedMetric]:
        return planned_metrics(setup)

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
            found = prompts(mixture_of(setup, cache).held_out.get(split, ()))
        except (OSError, InputError):  # the cache may be deleted; the results stay good
            return []
        return [(one_line(prompt), one_line(rest)) for prompt, rest in found]

    def training(self, work: Work) -> "Training":
        from ablations.tasks.language_model.training import LanguageModelTraining

        return LanguageModelTraining(work.setup, work.run.seed, work.cache, work.host)

    def open(self, setup: Setup, folder: TrainingFolder) -> Model:
        from ablations.tasks.language_model.model import TrainedLanguageModel

        return TrainedLanguageModel(setup, folder)
