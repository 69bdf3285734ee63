import shutil

import pytest

from tests.in_process import call
from tests.support import train_here


@pytest.mark.parametrize("nth", [1, 2, 3])
def test_what_a_killed_rm_leaves_goes_with_the_next(toy, store, monkeypatch, nth):
    monkeypatch.setattr("ablations.tracking.trackers.Trackers.forget", lambda *_: None)
    train_here(study := toy(seeds=3), store)
    rmtree, calls = shutil.rmtree, []

    def dies_midway(path, **options):
        calls.append(path)
        if len(calls) == nth:
            (path / "trained.json").unlink()
            raise SystemExit(9)
        rmtree(path, **options)

    monkeypatch.setattr(shutil, "rmtree", dies_midway)
    call("rm", study, "--store", store.root, "--yes", code=9)
    call("rm", study, "--store", store.root, "--yes")
    assert not [*store.root.glob("runs/*"), *store.root.glob("studies/*")]
