"""Our translator as a task."""

import importlib.util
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
from ablations.tasks.lightning import model_settings
from ablations.tasks.lightning.task import LightningTask
from ablations.tasks.translation.inputs import (
    corpus_of,
    encoded_corpus_of,
    require_scorable,
    typed_config,
)
from lightning_modules.data.benchmarks import with_benchmarks
from lightning_modules.data.config import DataConfig
from lightning_modules.data.corpus import Corpus, prepare_benchmark, prepare_corpus
from lightning_modules.data.readers.records import counted, excerpt
from lightning_modules.errors import InputError, SettingError
from lightning_modules.metrics import FROM_COUNTS, Counts
from lightning_modules.training.config import MATHS_VERSION
from lightning_modules.translation.config import (
    DecodeConfig,
    TranslatorConfig,
    usual_bleu_tokenizer,
)
from lightning_modules.translation.parsing.sequences import WORD
from lightning_modules.translation.targets import target_form

if TYPE_CHECKING:
    from torch import nn

    from ablations.tasks.lightning.trainers import Training

_BY_CONTENT = ("path", "hub", "config", "revision", "languages", "train", "valid", "test")
UNHASHED = {
    BENCHMARKS,
    "train.lr_scale",
    *(f"data.{x}" for x in (*_BY_CONTENT, "encoding", "hold_out")),
}
"""They act through what is hashed: the resolved learning rate, and each split's pairs."""

_LONG_SENTENCE = 1000

_PERPLEXITY = PlannedMetric(
    name="perplexity", label="perplexity", goal="min", log=True, curve="valid_loss", per_token=True
)
_TEXT_METRICS = [
    PlannedMetric(name="bleu", label="BLEU", goal="max"),
    PlannedMetric(name="chrf", label="chrF", goal="max"),
    PlannedMetric(name="bleu_compound", label="compound-split BLEU", goal="max", extra=True),
]
_TREE_METRICS = [
    PlannedMetric(name="f1", label="labelled F1", goal="max"),
    PlannedMetric(name="repaired", label="% of outputs repaired", goal="min"),
]


def _search(decode: DecodeConfig) -> str:
    offset, how = decode.length_offset, "greedily"
    if decode.beam > 1:
        penalty = f"(({offset} + length) / {offset + 1})^{decode.alpha:g}"
        how = f"with a beam of {decode.beam} and the length penalty {penalty}"
    if decode.only_trees:
        return f"{how}, into valid trees only"
    return f"{how}, into {decode.min_length} or more tokens" if decode.min_length else how


class TranslationTask(LightningTask):
    revision = 5
    presets, examples = ".", "sentences"
    scores_benchmarks = True
    usage = (
        "ablate translate {run} < sentences.txt",
        "ablate attention {run} 'A sentence.' -o attention.html",
    )

    @cached_property
    def _corpus(self) -> Callable[[DataConfig, Path], Corpus]:
        return cache(prepare_corpus)

    @cached_property
    def _benchmark(self) -> Callable[[str, Path, DataConfig, Path], Corpus]:
        return cache(prepare_benchmark)

    def _benchmark_reader(self, config: Config, cache: Path) -> Callable[[str, Path], Corpus]:
        data = typed_config(config).data
        return lambda name, path: self._benchmark(name, path, data, cache / "corpora")

    def resolve(self, settings: Config) -> Config:
        config = model_settings.resolve(TranslatorConfig, without_benchmarks(settings))
        return config | resolve_benchmarks(settings, need_data=True)

    def cautions(self, config: Config, chosen: Sequence[str]) -> list[str]:
        return model_settings.recipe_cautions(typed_config(config).train, chosen)

    def set_up(self, config: Config, cache: Path) -> Setup:
        typed = typed_config(config)
        source = typed.data.model_copy(update={"max_length": 1, "version": None})
        corpus = self._corpus(source, cache / "corpora")
        tokenizer = typed.decode.bleu_tokenizer or usual_bleu_tokenizer(corpus.languages[1])
        config = config | {
            "data.languages": list(corpus.languages),
            "decode.bleu_tokenizer": tokenizer,
        }
        plugins = model_settings.fingerprints(config)
        form = target_form(corpus.languages).name
        if typed.decode.only_trees and form != "tree":
            raise SettingError("decode.only_trees needs a treebank as data.", "decode.only_trees")
        benchmarks = list(read_benchmarks(config, self._benchmark_reader(config, cache)))
        corpus = with_benchmarks(corpus, benchmarks)
        evaluated = {name: x for name, x in corpus.digests.items() if name != "train"}
        hashed = model_settings.identity(config, plugins, UNHASHED)
        scoring = {key: hashed.pop(key) for key in list(hashed) if key.startswith("decode.")}
        return Setup(
            task=self.name,
            config=config,
            training_identity=hashed
            | {"data": corpus.digests["train"], "target": form, "maths": MATHS_VERSION},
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
        config, encoded = typed_config(setup.config), encoded_corpus_of(setup, cache)
        train = encoded.train
        _check_bleu_tokenizer(setup.config["decode.bleu_tokenizer"])
        if config.decode.only_trees and WORD not in encoded.tokenizer.whole_words():
            raise SettingError(
                "decode.only_trees needs a larger tokenizer.vocab_size.", "tokenizer.vocab_size"
            )
        limit, usable = config.data.max_length, train.within(config.data.max_length)
        if not len(usable):
            raise SettingError(
                f"no training pair fits data.max_length ({limit} tokens).", "data.max_length"
            )
        longest = int(train.target.lengths[usable].max()) + 1
        if longest > config.train.batch_tokens:
            raise SettingError(
                f"train.batch_tokens ({config.train.batch_tokens}) cannot hold the longest "
                f"training target ({longest} tokens). Raise it, or lower data.max_length.",
                "train.batch_tokens",
                "data.max_length",
            )
        notes = _long_sentences(setup, cache)
        if dropped := len(train.target.lengths) - len(usable):
            notes.append(f"Training pairs over data.max_length ({limit}) are dropped: {dropped:,}.")
        longest = max(longest, int(train.source.lengths[usable].max()) + 1)
        if config.model.positions == "learned" and longest > config.model.max_positions:
            notes.append(
                f"Training sentences have up to {longest} tokens; those past model.max_positions "
                f"({config.model.max_positions}) share the table's last row."
            )
        return notes

    def changed_data(self, setup: Setup, cache: Path) -> list[str]:
        edited = edited_benchmarks(setup, self._benchmark_reader(setup.config, cache))
        return [*self._changed_splits(setup, cache), *edited]

    def _changed_splits(self, setup: Setup, cache: Path) -> list[str]:
        data = typed_config(setup.config).data.model_copy(update={"max_length": 1, "version": None})
        if data.path is None or not Path(data.path).exists():
            return []
        hashed = {"train": setup.training_identity["data"], **setup.evaluation_identity["data"]}
        try:
            corpus = self._corpus(data, cache / "corpora")
        except InputError:
            return [data.path]
        splits = hashed.keys() - benchmarks_in(setup.config)
        changed = [x for x in hashed if x in splits and corpus.digests.get(x) != hashed[x]]
        return [corpus.files.get(split, data.path) for split in changed]

    def describe(self, setup: Setup) -> str:
        config = typed_config(setup.config)
        model, data = config.model, setup.data_label
        if pairs := setup.sizes.get("train"):
            moved = config.data.hold_out
            held = f"; {moved:,} more were moved to the validation split" if moved else ""
            data += f" ({pairs:,} training pairs{held})"
        edits = {"lowercased": config.data.lowercase, "tokenized by Moses": config.data.moses}
        if done := [name for name, is_done in edits.items() if is_done]:
            data += f", {' and '.join(done)},"
        depth = counted(model.decoder_depth, "layer")
        if model.encoder_depth != model.decoder_depth:
            depth = f"{model.encoder_depth} + {model.decoder_depth} layers"
        return (
            f"a {model.architecture} of {depth} of width {model.d_model} "
            f"({model_settings.describe_layers(model)}) on {data} with at most "
            f"{config.tokenizer.vocab_size:,} BPE subwords, trained for "
            f"{model_settings.describe_recipe(config.train)}, and decoded {_search(config.decode)}"
        )

    def cost(self, setup: Setup) -> float:
        """In multiply-adds. What the rest of a layer costs was fitted to 57 variants on a CPU."""
        config = typed_config(setup.config)
        model, heads = config.model, config.model.heads
        attention = 6 * heads * (model.key_width + model.value_width)
        additive = 550 * heads * model.key_width * (model.attention == "additive")
        layer = model.d_model * (attention + 4 * model.d_ff) + 2300 * heads + additive + 90_000
        depth = (model.encoder_depth + model.decoder_depth) / 2
        per_token = depth * layer + model.d_model * config.tokenizer.vocab_size
        return float(per_token * config.train.steps * config.train.batch_tokens)

    def from_counts(self, metric: str) -> Callable[[Counts], Counts] | None:
        return FROM_COUNTS.get(metric)

    def metrics(self, setup: Setup) -> list[PlannedMetric]:
        parses = setup.training_identity["target"] == "tree"
        return [_PERPLEXITY, *(_TREE_METRICS if parses else _TEXT_METRICS), *model_settings.COSTS]

    def size(self, config: Config, setup: Setup | None, cache: Path, flops: bool = True) -> Size:
        from ablations.tasks.translation.training import planned_size

        encoded = encoded_corpus_of(setup, cache) if setup else None
        with model_settings.attributing_errors_to_plugins(config):
            return planned_size(typed_config(config), encoded)

    def skeleton(self, config: Config) -> "nn.Module":
        from lightning_modules.models.build import skeleton

        return skeleton(typed_config(config).model, config["tokenizer.vocab_size"])

    def check(self, config: Config, base: Config | None) -> list[Finding]:
        from ablations.tasks.translation.training import check_config

        return check_config(config, base)

    def probe(self, work: Work) -> Estimate:
        from ablations.tasks.translation.training import probe_setup

        return probe_setup(work.setup, work.cache)

    def texts(self, setup: Setup, cache: Path, split: str) -> list[tuple[str, str]]:
        try:
            return corpus_of(setup, cache).pairs(split)
        except (OSError, InputError):  # the cache may be deleted; the results stay good
            return []

    def training(self, work: Work) -> "Training":
        from ablations.tasks.translation.training import TranslationTraining

        return TranslationTraining(work.setup, work.run.seed, work.cache, work.host)

    def open(self, setup: Setup, folder: TrainingFolder) -> Model:
        from ablations.tasks.translation.model import TrainedTranslator

        return TrainedTranslator(setup, folder)


def _long_sentences(setup: Setup, cache: Path) -> list[str]:
    """Evaluation drops no pair, so one that cannot be scored must be found before training."""
    corpus, notes = corpus_of(setup, cache), []
    encode = encoded_corpus_of(setup, cache).tokenizer.encode
    for split in setup.splits:
        for number, (source, target) in enumerate(corpus.pairs(split), 1):
            if len(source) + len(target) < _LONG_SENTENCE:
                continue
            sides = [source, target_form(corpus.languages).to_text(target)]
            tokens = max(map(len, encode(sides)))
            place = f"{corpus.files.get(split, split)}: pair {number} ({excerpt(source)})"
            require_scorable(tokens, setup.config["model.heads"], place)
            if tokens > _LONG_SENTENCE:
                notes.append(f"{place} has {tokens:,} tokens, which makes scoring slow.")
    return notes[:3]


def _check_bleu_tokenizer(name: str) -> None:
    needs = {"ja-mecab": "MeCab", "ko-mecab": "mecab_ko"}.get(name)
    if needs and not importlib.util.find_spec(needs):
        raise SettingError(
            f"BLEU's tokenizer {name} needs `pip install 'sacrebleu[{name[:2]}]'`. "
            "Or set decode.bleu_tokenizer to char.",
            "decode.bleu_tokenizer",
            "data.languages",
        )
