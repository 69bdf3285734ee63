"""Our translator as a task."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from ablations.plan import PlannedMetric, Setup
from ablations.tasks.interface import SECONDS, Config, Estimate, Finding, Size, Training
from ablations.validation import describe_error, suggestion
from lightning_modules.config import MATHS_VERSION, TranslatorConfig
from lightning_modules.data.config import DataConfig
from lightning_modules.data.corpus import Corpus, open_corpus, prepare_corpus
from lightning_modules.errors import InputError, SettingError, describe_exception
from lightning_modules.models.config import BUILT_IN
from lightning_modules.plugins import fingerprint, is_reference
from lightning_modules.targets import target_form

if TYPE_CHECKING:
    from lightning_modules.data.encoded import EncodedCorpus

ADDED_KEYS: dict[str, Any] = {}
"""Keys added after the first release, each with the value that gives the old behaviour.

At that value a key stays out of the ids, so stored runs keep theirs.
"""

_TRAINING_SECTIONS = ("model.", "train.", "tokenizer.", "data.max_length", "data.version")

_PERPLEXITY = PlannedMetric(name="perplexity", label="perplexity", goal="min", log=True)
_COSTS = [
    PlannedMetric(name="tokens_per_second", label="tokens/s", goal="max", cost=True),
    SECONDS,
    PlannedMetric(name="activation_mb", label="activations, MB", goal="min", cost=True, extra=True),
]
_TEXT_METRICS = [
    PlannedMetric(name="bleu", label="BLEU", goal="max"),
    PlannedMetric(name="chrf", label="chrF", goal="max"),
    PlannedMetric(name="bleu_compound", label="compound-split BLEU", goal="max", extra=True),
]
_TREE_METRICS = [
    PlannedMetric(name="f1", label="labelled F1", goal="max"),
    PlannedMetric(name="repaired", label="% of outputs repaired", goal="min"),
]


def _flat(config: TranslatorConfig) -> Config:
    sections = config.model_dump(mode="json")
    return {f"{name}.{key}": x for name, section in sections.items() for key, x in section.items()}


def nested(config: Config) -> TranslatorConfig:
    sections: dict[str, Config] = {}
    for dotted, value in config.items():
        name, _, key = dotted.partition(".")
        sections.setdefault(name, {})[key] = value
    return TranslatorConfig.model_validate(sections)


KEYS = list(_flat(TranslatorConfig()))


def corpus_of(setup: Setup, cache: Path) -> Corpus:
    return open_corpus(cache / "corpora" / str(setup.corpus))


def encoded_corpus_of(setup: Setup, cache: Path) -> "EncodedCorpus":
    from lightning_modules.data.encoded import encode_corpus

    vocab_size = setup.config["tokenizer.vocab_size"]
    return encode_corpus(corpus_of(setup, cache), vocab_size, cache / "pieces")


def fingerprints(config: Config) -> dict[str, str]:
    plugins = {}
    for key in (f"model.{part}" for part in BUILT_IN):
        if is_reference(config[key]):
            try:
                plugins[config[key]] = fingerprint(config[key])
            except InputError as error:
                raise SettingError(f"{key}: {error}.", key) from None
    return plugins


def _identity(config: Config, plugins: dict[str, str], sections: tuple[str, ...]) -> Config:
    return {
        key: plugins[value] if key.startswith("model.") and is_reference(value) else value
        for key, value in config.items()
        if key.startswith(sections)
        and key != "train.lr_scale"  # it has done its work on train.lr
        and not (key in ADDED_KEYS and ADDED_KEYS[key] == value)
    }


class TranslationTask:
    def __init__(self) -> None:
        self._corpora: dict[DataConfig, Corpus] = {}

    def resolve(self, settings: Config) -> Config:
        for key in settings:
            if key not in KEYS:
                raise SettingError(f"unknown key '{key}'.{suggestion(key, KEYS)}", key)
        if settings.get("data.path") and settings.get("data.hub"):
            raise SettingError("set data.path or data.hub, not both.", "data.path", "data.hub")
        try:
            return _flat(nested(settings).resolved())
        except ValidationError as errors:
            error = errors.errors()[0]
            key = ".".join(map(str, error["loc"][:2]))
            raise SettingError(describe_error(key, error), key) from None

    def cautions(self, config: Config, chosen: Sequence[str]) -> list[str]:
        cautions = []
        warmup, steps = config["train.warmup"], config["train.steps"]
        if warmup > steps:
            message = (
                f"train.warmup ({warmup}) is longer than train.steps ({steps}), so the learning "
                "rate never reaches its peak."
            )
            if "train.warmup" in chosen:
                raise SettingError(message, "train.warmup", "train.steps")
            cautions.append(message)
        asked, fitting = config["train.average_last"], len(nested(config).train.averaged_steps())
        if fitting < asked:
            cautions.append(
                f"train.average_last is {asked}, but train.steps has room for {fitting}."
            )
        if "train.lr" in chosen and "train.lr_scale" in chosen:
            cautions.append("train.lr_scale has no effect, because train.lr is set.")
        return cautions

    def set_up(self, config: Config, cache: Path) -> Setup:
        typed = nested(config)
        source = typed.data.model_copy(update={"max_length": 1, "version": None})
        if source not in self._corpora:
            self._corpora[source] = prepare_corpus(source, cache / "corpora")
        corpus = self._corpora[source]
        decode = typed.decode.resolved(corpus.languages[1])
        config = config | {
            "data.languages": list(corpus.languages),
            "decode.bleu_tokenizer": decode.bleu_tokenizer,
        }
        plugins = fingerprints(config)
        form = target_form(corpus.languages).name
        evaluated = {name: x for name, x in corpus.digests.items() if name != "train"}
        return Setup(
            task="translation",
            config=config,
            training_identity=_identity(config, plugins, _TRAINING_SECTIONS)
            | {"data": corpus.digests["train"], "target": form, "maths": MATHS_VERSION},
            evaluation_identity=_identity(config, plugins, ("decode.",)) | {"data": evaluated},
            data_label=corpus.label,
            corpus=corpus.folder.name,
            plugins=plugins,
            splits=list(evaluated),
            notes=list(corpus.notes),
        )

    def prepare(self, setup: Setup, cache: Path) -> list[str]:
        config, train = nested(setup.config), encoded_corpus_of(setup, cache).train
        _check_bleu_tokenizer(setup.config["decode.bleu_tokenizer"])
        limit, usable = config.data.max_length, train.within(config.data.max_length)
        if not len(usable):
            raise SettingError(
                f"no training pair fits data.max_length ({limit} pieces).", "data.max_length"
            )
        longest = int(train.target.lengths[usable].max()) + 1
        if longest > config.train.batch_tokens:
            raise SettingError(
                f"train.batch_tokens ({config.train.batch_tokens}) cannot hold the longest "
                f"training target ({longest} tokens). Raise it, or lower data.max_length.",
                "train.batch_tokens",
                "data.max_length",
            )
        notes = []
        if dropped := len(train.target.lengths) - len(usable):
            notes.append(f"Training pairs over data.max_length ({limit}) are dropped: {dropped:,}.")
        longest = max(longest, int(train.source.lengths[usable].max()) + 1)
        if config.model.positions == "learned" and longest > config.model.max_positions:
            notes.append(
                f"Training sentences have up to {longest} tokens; those past model.max_positions "
                f"({config.model.max_positions}) share the table's last row."
            )
        return notes

    def metrics(self, setup: Setup) -> list[PlannedMetric]:
        parses = setup.training_identity["target"] == "tree"
        return [_PERPLEXITY, *(_TREE_METRICS if parses else _TEXT_METRICS), *_COSTS]

    def size(self, config: Config, setup: Setup | None, cache: Path) -> Size:
        from ablations.tasks.translation_training import planned_size

        try:
            return planned_size(nested(config), encoded_corpus_of(setup, cache) if setup else None)
        except Exception as error:  # in a plug-in
            keys = (f"model.{part}" for part in BUILT_IN)
            raise SettingError(f"{describe_exception(error)}.", *keys) from None

    def check(self, config: Config, base: Config | None) -> list[Finding]:
        from ablations.tasks.translation_training import check_config

        return check_config(config, base)

    def probe(self, setup: Setup, cache: Path, device: str) -> Estimate:
        from ablations.tasks.translation_training import probe_setup

        return probe_setup(setup, cache, device)

    def texts(self, setup: Setup, cache: Path, split: str) -> list[tuple[str, str]]:
        try:
            return corpus_of(setup, cache).pairs(split)
        except (OSError, InputError):  # the cache may be deleted; the results stay good
            return []

    def training(self, setup: Setup, seed: int, cache: Path, device: str) -> Training:
        from ablations.tasks.translation_training import TranslationTraining

        return TranslationTraining(setup, seed, cache, device)


def _check_bleu_tokenizer(name: str) -> None:
    needs = {"ja-mecab": "MeCab", "ko-mecab": "mecab_ko"}.get(name)
    if needs and not importlib.util.find_spec(needs):
        raise SettingError(
            f"BLEU's tokenizer {name} needs `pip install 'sacrebleu[{name[:2]}]'`. "
            "Or set decode.bleu_tokenizer to char.",
            "decode.bleu_tokenizer",
            "data.languages",
        )
