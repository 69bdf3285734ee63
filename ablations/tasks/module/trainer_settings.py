"""`train.*`, `trainer.*` and `callbacks`: what a module's Trainer is given."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import Field, ValidationError

from ablations.records.validation import describe_error
from ablations.tasks.contract import Config
from ablations.tasks.lightning.packages import derives_from, lightning, package_of
from ablations.tasks.module.class_paths import class_of, normalize_object, normalize_objects
from ablations.tasks.module.signatures import nested, normalize_value, require_plain, signature_of
from lightning_modules.errors import SettingError
from lightning_modules.settings import MOST_STEPS, Settings, Whole

_ALIASES = {
    "trainer.max_steps": "train.steps",
    "trainer.max_epochs": "train.epochs",
    "trainer.callbacks": "callbacks",
}
_ONE_DEVICE = {"devices": (1, "1", "auto"), "num_nodes": (1,), "strategy": ("auto",)}
_PRECISIONS = {"32": "float32", "32-true": "float32", "bf16": "bf16", "bf16-mixed": "bf16"}


class TrainerBudget(Settings):
    steps: Whole | None = Field(default=None, ge=1, le=MOST_STEPS)
    """Optimizer steps. Set this or `epochs`; with both, the first to run out."""
    epochs: Whole | None = Field(default=None, ge=1, le=MOST_STEPS)
    """Passes over the training data."""
    precision: Literal["float32", "bf16"] = "float32"
    """`float32`, or `bf16` (mixed)."""
    keep: Literal["last", "best"] = "last"
    """The weights to score: the `last`, or those of the `best` validation by the first metric."""


def _by_one_name(settings: Config) -> tuple[Config, dict[str, str]]:
    """Of two keys for one thing, the later counts: a variant's comes after the baseline's."""
    named: Config = {}
    written = {}
    for key, value in settings.items():
        name = _ALIASES.get(key, key)
        if key == "trainer.precision" and str(value) in _PRECISIONS:
            name, value = "train.precision", _PRECISIONS[str(value)]
        if name == "train.precision":
            named.pop("trainer.precision", None)
        named[name], written[name] = None if name != key and value == -1 else value, key
    return named, written


def _callbacks(settings: Config, package: str, load: Callable[[str, Any], Any]) -> list[Any]:
    # One that is written as a mapping arrives as dotted keys.
    given = nested(settings, "callbacks") or settings.get("callbacks") or []
    require_plain("callbacks", given)
    listed = given if isinstance(given, list) else [given]
    specs = [normalize_object("callbacks", x, package, load) for x in listed]
    for kind in (class_of(spec, package) for spec in specs):
        if not derives_from(kind, "Callback") or package_of(kind) != package:
            cause = f"callbacks: {kind.__name__} must be a {package}.Callback, like the module."
            raise SettingError(cause, "callbacks")
    return specs


def resolve_trainer(settings: Config, package: str, load: Callable[[str, Any], Any]) -> Config:
    settings, written = _by_one_name(settings)
    try:
        budget = TrainerBudget(**nested(settings, "train"))
    except ValidationError as errors:
        key = written.get(name := f"train.{errors.errors()[0]['loc'][0]}", name)
        raise SettingError(describe_error(key, errors.errors()[0]), key) from None
    config = {f"train.{name}": value for name, value in budget.model_dump().items()}
    signature = signature_of(lightning(package).Trainer)
    for name, value in nested(settings, "trainer").items():
        signature.require(name, key := f"trainer.{name}")
        require_plain(key, value)
        if name in _ONE_DEVICE and value not in _ONE_DEVICE[name]:
            raise SettingError(f"{key}: each run has one device; --workers uses the others.", key)
        if value is not None and name not in _ONE_DEVICE:
            value = normalize_value(key, value, signature)
            config[key] = normalize_objects(key, value, package, load)
    if callbacks := _callbacks(settings, package, load):
        config["callbacks"] = callbacks
    if not (budget.steps or budget.epochs or "trainer.max_time" in config):
        raise SettingError("set train.steps or train.epochs under 'base:'.", "module")
    return config
