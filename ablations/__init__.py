"""Learn whether a change to a model really matters.

The public interface is what `__all__` lists. Everything else may change.
"""

import importlib

from ablations import api
from ablations.api import run, table
from lightning_modules.errors import InputError

# The first import of the package of this name would replace the function, so it comes first.
importlib.import_module("ablations.compare")
compare = api.compare

__all__ = ["InputError", "compare", "run", "table"]
