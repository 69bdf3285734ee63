"""The settings of our own models: from dotted keys to sections and back, and their part in ids."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, Self, TypeVar

from pydantic import ValidationError

from ablations.records.plan import PlannedMetric, Setup
from ablations.records.validation import describe_error, suggestion
from ablations.store.migrations import ADDED_KEYS
from ablations.tasks.contract import SECONDS, Config
from lightning_modules.data.readers.records import counted
from lightning_modules.errors import InputError, SettingError, describe_exception
from lightning_modules.models.config import BUILT_IN, FOLLOWERS, ModelConfig
from lightning_modules.plugins import fingerprint, is_reference, redirect_torch_class
from lightning_modules.training.config import TrainConfig

COSTS = [
    PlannedMetric(name="tokens_per_second", label="tokens/s", goal="max", cost=True),
    SECONDS,
    PlannedMetric(name="activation_mb", label="activations, MB", goal="min", cost=True, extra=True),
]

_OPTIONS = "model.options."
_PART_KEYS = (*(f"model.{part}" for part in BUILT_IN), "train.optimizer")


class Sections(Protocol):
    @classmethod
    def model_validate(cls, obj: Any) -> Self: ...

    def model_dump(self, *, mode: str) -> dict[str, Any]: ...

    def resolved(self) -> Self: ...


S = TypeVar("S", bound=Sections)


def flat(config: Sections) -> Config:
    sections = config.model_dump(mode="json")
    model = sections["model"]
    model |= {key: model[key] or model[followed] for key, followed in FOLLOWERS.items()}
    model |= {f"options.{name}": value for name, value in model.pop("options").items()}
    return {f"{name}.{key}": x for name, section in sections.items() for key, x in section.items()}


def sectioned(kind: type[S], config: Config) -> S:
    sections: dict[str, Any] = {}
    for dotted, value in config.items():
        *outer, key = dotted.split(".", 2 if dotted.startswith(_OPTIONS) else 1)
        place = sections
        for name in outer:
            place = place.setdefault(name, {})
        place[key] = value
    return kind.model_validate(sections)


def resolve(kind: type[Sections], settings: Config) -> Config:
    keys = list(flat(kind.model_validate({})))
    settings = {key: x for key, x in settings.items() if key != "model.options" or x}
    options = [key for key in settings if key.startswith(_OPTIONS)]
    for key in settings:
        if key in options and not key.removeprefix(_OPTIONS).isidentifier():
            message = f"{key} names no argument. An option is one value or a list."
            raise SettingError(message, key)
        if key not in keys and key not in options:
            raise SettingError(f"unknown key '{key}'.{suggestion(key, keys)}", key)
    if settings.get("data.path") and settings.get("data.hub"):
        raise SettingError("set data.path or data.hub, not both.", "data.path", "data.hub")
    try:
        config = flat(sectioned(kind, settings).resolved())
    except ValidationError as errors:
        error = errors.errors()[0]
        key = ".".join(map(str, error["loc"][: 3 if "options" in error["loc"] else 2]))
        raise SettingError(describe_error(key, error), key) from None
    if options and not any(is_reference(config[key]) for key in _PART_KEYS):
        raise SettingError(f"{options[0]} is for a plug-in, but there is none.", options[0])
    return config


def _plugin_keys(config: Config) -> list[str]:
    keys = (key for key in config if key in _PART_KEYS or key.startswith(_OPTIONS))
    return [key for key in keys if is_reference(config[key])]


def fingerprints(config: Config) -> dict[str, str]:
    plugins = {}
    for key in _plugin_keys(config):
        try:
            reference = redirect_torch_class(config[key])
            plugins[reference] = fingerprint(reference)
        except InputError as error:
            raise SettingError(f"{key}: {error}.", key) from None
    return plugins


@contextmanager
def attributing_errors_to_plugins(config: Config) -> Iterator[None]:
    try:
        yield
    except SettingError:
        raise
    except Exception as error:
        raise SettingError(f"{describe_exception(error)}.", *_plugin_keys(config)) from None


def identity(config: Config, plugins: dict[str, str], unhashed: set[str]) -> Config:
    """A newer key stays out at its old value, as does one that equals the key it follows."""
    followers = {f"model.{key}": config[f"model.{x}"] for key, x in FOLLOWERS.items()}
    old = ADDED_KEYS["translation"] | followers
    config = config | {
        key: plugins[redirect_torch_class(config[key])] for key in _plugin_keys(config)
    }
    return {
        key: value
        for key, value in config.items()
        if key not in unhashed and not (key in old and old[key] == value)
    }


def same_data(setup: Setup, other: Setup) -> bool:
    return bool(setup.training_identity["data"] == other.training_identity["data"])


def recipe_cautions(train: TrainConfig, chosen: Sequence[str]) -> list[str]:
    cautions = []
    if train.warmup > train.steps:
        message = (
            f"train.warmup ({train.warmup}) is longer than train.steps ({train.steps}), so the "
            "learning rate never reaches its peak."
        )
        if "train.warmup" in chosen:
            raise SettingError(message, "train.warmup", "train.steps")
        cautions.append(message)
    if (fitting := len(train.averaged_steps())) < train.average_last:
        cautions.append(
            f"train.average_last is {train.average_last}, but train.steps has room for {fitting}."
        )
    if "train.lr" in chosen and "train.lr_scale" in chosen:
        cautions.append("train.lr_scale has no effect, because train.lr is set.")
    return cautions


def describe_layers(model: ModelConfig) -> str:
    """Later parts are named only where they are used."""
    parts = [
        f"feed-forward {model.d_ff}",
        counted(model.heads, "head"),
        f"norm {model.norm}",
        f"dropout {model.dropout:g}",
    ]
    later = {
        f"{_short(model.positions)} positions": model.positions != "sinusoidal",
        _short(model.feed_forward): model.feed_forward != "relu",
        f"{_short(model.norm_type)} norm": model.norm_type != "layer",
        f"{_short(model.self_attention or '')} as self-attention": model.self_attention,
        counted(model.key_value_heads, "key-value head"): model.key_value_heads != model.heads,
        "QK-norm": model.qk_norm,
        "no biases": not model.bias,
        f"attention dropout {model.attention_dropout:g}": model.attention_dropout,
    }
    return ", ".join([*parts, *(name for name, used in later.items() if used)])


def describe_recipe(train: TrainConfig) -> str:
    names = {"adam": "Adam", "adamw": "AdamW", "muon": "Muon"}
    optimizer = names.get(train.optimizer, _short(train.optimizer))
    decay = f", weight decay {train.weight_decay:g}" if train.weight_decay else ""
    clipping = f", gradients clipped at {train.clip_norm:g}" if train.clip_norm else ""
    return (
        f"{train.steps:,} steps of {train.batch_tokens:,} tokens ({optimizer}{decay}{clipping}, "
        f"a peak learning rate of {train.lr:.2g} after {train.warmup:,} steps, "
        f"{train.schedule} schedule)"
    )


def _short(reference: str) -> str:
    return reference.rpartition(":")[2]
