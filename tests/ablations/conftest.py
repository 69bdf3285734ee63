import pytest

from ablations.store.store import Store


@pytest.fixture
def store(tmp_path):
    # Characters that would open another database if a URI did not quote them.
    return Store(tmp_path / "st?re %20 #1")
