"""Learn whether a change to a model really matters.

The public interface is what `__all__` lists. Everything else may change.
"""

from ablations.api import run, table
from lightning_modules.errors import InputError

__all__ = ["InputError", "run", "table"]
