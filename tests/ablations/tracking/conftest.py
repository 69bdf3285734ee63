import shutil
from unittest import mock

import pytest

from tests.ablations.tracking.troubled import SEARCH, VARIANTS, write_script_study
from tests.support import table_json, write_small_corpus, write_study


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project's folder, and the table that its study printed."""
    folder = tmp_path_factory.mktemp("finished")
    write_small_corpus(folder / "corpus")
    variants = {"one `head`": {"model.heads": 1}}
    write_study(folder, variants=variants, seeds=2, data={"path": "corpus"})
    return folder, table_json("run", "study.yaml", cwd=folder)


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """A project in which a script diverged, crashed and was tuned; and the tables by study."""
    folder = tmp_path_factory.mktemp("troubled")
    study = write_script_study(folder, "troubled", variants=VARIANTS, seeds=3)
    search = write_script_study(folder, "tuned", tune=SEARCH, seeds=2)
    # Only ended runs are logged. One that is caught midway leaves NaN, which has its own test.
    with mock.patch("ablations.tracking.trackers._SECONDS_BETWEEN_SYNCS", 3600):
        return folder, {
            "troubled": table_json("run", study, code=1, cwd=folder),
            "tuned": table_json("run", search, cwd=folder),
        }


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "my project")
