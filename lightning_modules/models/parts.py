"""From a part's name in the config to the part itself."""

import inspect
from typing import Any, TypeVar

from torch import nn

from lightning_modules.errors import InputError
from lightning_modules.models.config import ModelConfig
from lightning_modules.plugins import is_reference, load_class, redirect_torch_class

M = TypeVar("M", bound=nn.Module)


def options_for(plugin: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Those that its constructor names. A reference arrives as its class."""
    if not options:
        return {}
    names = inspect.signature(plugin).parameters
    return {
        name: load_class(redirect_torch_class(str(x))) if is_reference(x) else x
        for name, x in options.items()
        if name in names
    }


def build_part(config: ModelConfig, part: str, base: type[M], *arguments: Any) -> M:
    found = load_class(redirect_torch_class(config.reference(part)))
    built = found(config, *arguments, **options_for(found, config.options))
    if not isinstance(built, base):
        home = "torch.nn" if base is nn.Module else "lightning_modules"
        raise InputError(f"{getattr(config, part)} must be a subclass of {home}.{base.__name__}")
    return built
