"""What is trained. Importing a package here loads no torch; its modules may.

The public interface, for plug-ins, is what `__all__` lists. Everything else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lightning_modules.models.architecture import Architecture, DecoderState
    from lightning_modules.models.attention import Attention
    from lightning_modules.models.config import ModelConfig
    from lightning_modules.models.mixing import Context, Mixer
    from lightning_modules.models.positions import Positions
    from lightning_modules.models.scores import Score

__all__ = [
    "Architecture",
    "Attention",
    "Context",
    "DecoderState",
    "Mixer",
    "ModelConfig",
    "Positions",
    "Score",
]

_MODULES = ("config", "positions", "scores", "architecture", "mixing", "attention")


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if found := getattr(importlib.import_module(f"{__name__}.models.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
