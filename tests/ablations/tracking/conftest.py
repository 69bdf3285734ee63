import shutil

import pytest

from tests.support import table_json, write_small_corpus, write_study


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project's folder, and the table that its study printed."""
    folder = tmp_path_factory.mktemp("finished")
    write_small_corpus(folder / "corpus")
    variants = {"one `head`": {"model.heads": 1}}
    write_study(folder, variants=variants, seeds=2, data={"path": "corpus"})
    return folder, table_json("run", "study.yaml", cwd=folder)


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "my project")
