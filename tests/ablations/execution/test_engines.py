from pathlib import Path

import pytest

from ablations import InputError
from ablations.execution.engines import Resources, local
from ablations.execution.engines.ray_cluster import look_at_store

MOUNTS = """\
/dev/sda1 / ext4 rw 0 0
server:/home /home nfs rw,local_lock=all 0 0
server:/work /home/my\\040work nfs rw,local_lock=none 0 0
"""


@pytest.mark.parametrize(
    ("folder", "option"),
    [("/home/me/mlruns", "local_lock=all"), ("/home/my work/x", None), ("/homework", None)],
)
def test_a_mount_that_locks_per_node_is_found(folder, option):
    slurm = pytest.importorskip("ablations.execution.engines.slurm")
    assert slurm.per_node_locks(Path(folder), MOUNTS) == option


def test_a_node_notices_a_lock_that_does_not_reach_it(store):
    with store.lock("probe") as lock:
        assert look_at_store(lock.lock_file) is None
    assert "does not share file locks" in look_at_store(lock.lock_file)


def test_workers_take_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(local, "visible_gpus", lambda: ["4", "5", "6", "7"])
    monkeypatch.setattr(local, "WorkerProcess", lambda _, env: env["CUDA_VISIBLE_DEVICES"])

    def cards(**flags):
        engine = local.LocalEngine(Resources(**flags))
        return [engine._start_worker(slot) for slot in range(engine.slots)]

    assert cards() == ["4", "5", "6", "7"]
    assert cards(workers=6) == ["4", "5", "6", "7", "4", "5"]
    assert cards(devices=2) == ["4,5", "6,7"]
    with pytest.raises(InputError, match="there are 4 GPUs"):
        cards(devices=8)
