"""The speed benchmarks still fit the code that they time. Nothing is timed here."""

import importlib
import pkgutil

import pytest

import benchmarks
from benchmarks import gpu, peers
from benchmarks.harness import Bench
from benchmarks.ours import ours
from tests.support import write_small_corpus


def test_every_part_imports():
    names = {x.name for x in pkgutil.iter_modules(benchmarks.__path__)} - {"__main__"}
    assert all(importlib.import_module(f"benchmarks.{name}").__doc__ for name in names)


def test_we_and_the_eager_loop_both_take_steps(tmp_path):
    bench = Bench(tmp_path, write_small_corpus(tmp_path / "corpus"), None, None)
    setup, steps = bench.setup({"train.steps": 3}, "demo"), []
    ours(lambda: steps.append("ours"), setup, bench.store)
    assert steps == ["ours"] * 3
    with pytest.raises(StopIteration):
        peers.train(iter(range(2)).__next__, peers.pytorch, setup, bench.store.cache, mixed=True)


@pytest.mark.slow
def test_the_study_of_the_gpu_part_reaches_its_table_on_a_cpu(tmp_path, capsys):
    bench = Bench(tmp_path, write_small_corpus(tmp_path / "corpus"), None, None)
    short = ("--set", "train.steps=4", "--set", "train.warmup=2", "--set", "decode.beam=1")
    gpu.study(bench, "cpu", "demo", 1, *short, "--together", "4", "--workers", "1")
    assert "| target tokens a second |" in capsys.readouterr().out
