import pytest

from ablations.store.store import Store
from tests.support import ODD_NAME


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / f"{ODD_NAME} #1")
