from importlib.metadata import version

import pytest

from ablations.store.store import Store


@pytest.fixture
def store(tmp_path):
    # Characters that would open another database if a URI did not quote them.
    letter = "o" if version("sqlalchemy").startswith("2.0.") else "?"
    return Store(tmp_path / f"st{letter}re %20 #1")
