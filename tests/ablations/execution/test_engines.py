import re
from pathlib import Path
from unittest import mock

import pytest

from ablations import InputError
from ablations.execution import gpus
from ablations.execution.engines import Resources, local
from ablations.execution.engines.ray_cluster import RayEngine, look_at_store
from ablations.execution.jobs import Job
from ablations.execution.shared_gpu.sharing import Sharing
from ablations.records.plan import Run, Setup
from ablations.store.files import write_json
from ablations.store.store import Store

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
    monkeypatch.setattr(local, "visible_gpus", lambda: gpus.Gpus(["4", "5", "6", "7"]))
    monkeypatch.setattr(local, "WorkerProcess", lambda _, env: env["CUDA_VISIBLE_DEVICES"])

    def cards(**flags):
        engine = local.local_engine(Resources(**flags))
        return [engine._start_worker(slot) for slot in range(engine.slots)]

    for cores, workers_a_card in ((2, 1), (8, 2), (64, 4)):
        monkeypatch.setattr(local, "usable_cores", lambda cores=cores: cores)
        assert cards(sharing=Sharing(capture=True)) == ["4", "5", "6", "7"] * workers_a_card
    assert cards() == cards(sharing=Sharing(capture=True, together=1)) == ["4", "5", "6", "7"]
    assert cards(workers=6) == ["4", "5", "6", "7", "4", "5"]
    assert cards(devices=2) == ["4,5", "6,7"]
    with pytest.raises(InputError, match="there are 4 GPUs"):
        cards(devices=8)
    assert cards(gpus=2) == ["4,5", "6,7"] and cards(gpus=3) == ["4,5,6"]
    assert cards(gpus=0.5) == ["4", "5", "6", "7"] * 2 and cards(gpus=0, workers=2) == ["", ""]
    with pytest.raises(InputError, match="--workers 3 needs 6 GPUs, and this machine has 4"):
        cards(gpus=2, workers=3)


@pytest.mark.parametrize(
    ("answer", "variable", "names", "warning"),
    [
        ("[2, true, false, true, []]", "CUDA_VISIBLE_DEVICES", ["0", "1"], None),
        ("[2, true, true, true, []]", "HIP_VISIBLE_DEVICES", ["0", "1"], None),
        ("[2, false, false, true, []]", None, [], "driver may be too old"),
        ("[0, false, false, false, []]", None, [], "built for CPUs alone"),
    ],
    ids=["CUDA", "ROCm", "an old driver", "a CPU build"],
)
def test_each_card_gets_a_worker_or_the_user_learns_why_not(
    monkeypatch, answer, variable, names, warning
):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(gpus, "_DRIVERS", ["/"])
    monkeypatch.setattr(gpus, "_QUESTION", f"print({answer!r})")
    monkeypatch.setattr(local, "WorkerProcess", lambda _, environment: environment)
    engine = local.local_engine(Resources(), (said := []).append)
    if warning:
        assert warning in said[0] and engine.slots == local.usable_cores()
        with pytest.raises(InputError, match="--capture needs a GPU"):
            local.local_engine(Resources(sharing=Sharing(capture=True)))
    else:
        assert [engine._start_worker(n) for n in range(engine.slots)] == [
            {variable: x} for x in names
        ]


TORCH_WITH_THREE_GPUS = """
from types import SimpleNamespace as Names
cuda = Names(device_count=lambda: 3, is_available=lambda: True)
version, backends = Names(hip=None), Names(cuda=Names(is_built=lambda: True))
def ones(size, device):
    if error := ERRORS[int(device[-1])]:
        raise RuntimeError(error)
    return Names(item=int)
"""


@pytest.mark.parametrize(
    ("errors", "used", "warnings"),
    [(["", "no kernel image", "CUDA out of memory"], "46", 1), (["no kernel image"] * 3, "456", 0)],
)
def test_a_gpu_that_runs_no_kernel_gets_no_worker_if_another_does(
    tmp_path, monkeypatch, errors, used, warnings
):
    (tmp_path / "torch.py").write_text(f"ERRORS = {errors}{TORCH_WITH_THREE_GPUS}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5,6")
    monkeypatch.setattr(gpus, "_DRIVERS", ["/"])
    monkeypatch.setattr(local, "WorkerProcess", lambda _, env: env["CUDA_VISIBLE_DEVICES"])
    engine = local.local_engine(Resources(), (said := []).append)
    assert [engine._start_worker(slot) for slot in range(engine.slots)] == list(used)
    assert len(said) == warnings and all("GPU 5 is not used" in line for line in said)


def test_a_slurm_job_is_submitted_cleanly_and_its_files_get_time_to_show(store, monkeypatch):
    slurm = pytest.importorskip("ablations.execution.engines.slurm")
    (programs := store.root / "bin").mkdir(parents=True)
    for name, line in {
        "sbatch": 'env > "$0.env"; cp "$1" "$0.script"; echo Submitted batch job 7',
        "squeue": 'echo "$@" >> "$0.calls"',
        "srun": "",
    }.items():
        (programs / name).write_text(f"#!/bin/sh\n{line}\n")
        (programs / name).chmod(0o755)
    for name, value in {"SLURM_JOB_ID": "1", "SLURM_CONF": "x", "SBATCH_ACCOUNT": "lab"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", str(programs), prepend=":")
    now = [0]
    monkeypatch.setattr(slurm.time, "monotonic", lambda: now[0])
    setup = Setup(task="x", config={}, training_identity={}, evaluation_identity={}, data_label="")
    runs = [Run(seed=n, training_id=f"t{n}", id=f"r{n}") for n in (0, 1)]
    jobs = [Job(store=str(store.root), directory=".", runs=[(setup, run)]) for run in runs]
    engine = slurm.SlurmEngine(Resources("slurm", threads=3), Store(store.root.parent), print)
    engine.submit(jobs)
    inherited = re.findall(r"^(S[LB]\w+)=", (programs / "sbatch.env").read_text(), re.MULTILINE)
    assert sorted(inherited) == ["SBATCH_ACCOUNT", "SLURM_CONF"]
    assert re.search("^srun .*--cpus-per-task=3", (programs / "sbatch.script").read_text(), re.M)

    def collected(seconds):
        now[0] = seconds
        return [outcome.status for _, outcome in engine.collect(0)]

    assert collected(60) == []  # both have left the queue
    [array] = store.root.parent.glob("slurm/ablate-*")
    (array / "0.outcome.json").write_text('{"status": "done"}')
    assert collected(65) == []
    write_json(store.root.parent / runs[0].folder / "result.json", {})
    assert collected(70) == ["done"] and collected(80) == ["failed"]
    [query] = (programs / "squeue.calls").read_text().splitlines()
    assert f"--name {array.name}" in query


def test_ray_waits_for_gpus_only_where_a_cluster_can_grow():
    def request(address):
        engine, said = object.__new__(RayEngine), []
        engine._ray, engine._most, engine._environment = mock.Mock(), 8, {}
        engine._ray.nodes.return_value = [{"Alive": True, "Resources": {"CPU": 4}}]
        engine._request(Resources("ray", gpus=1, address=address), said.append)
        return said, engine._ray.remote.call_args.kwargs["num_gpus"]

    [said], gpus = request("head:6379")
    assert "Waiting" in said and gpus == 1
    with pytest.raises(InputError, match="No Ray node has"):
        request(None)
