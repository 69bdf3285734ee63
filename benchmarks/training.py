"""A training step: the product's own path against nn.Transformer and JoeyNMT."""

import contextlib
import importlib.util
import math
from collections import Counter
from statistics import median

import torch

from ablations.records.plan import Setup
from ablations.store.store import Store
from ablations.tasks.registry import task_of
from benchmarks import peers
from benchmarks.harness import Bench, Tick, alone, heading, race, ratios, row, spread
from benchmarks.ours import ours

SMALL = {"tokenizer.vocab_size": 4000, "model.dropout": 0.1}
MEDIUM = {
    "model.layers": 4,
    "model.d_model": 128,
    "model.heads": 4,
    "model.dropout": 0.1,
    "tokenizer.vocab_size": 8000,
    "train.batch_tokens": 2048,
}
BASE = {"train.batch_tokens": 1024}
# The scale, the changes to it, the steps in a round, and the rounds.
SHAPES = {
    "small": ("quick", SMALL, 10, 9),
    "medium": ("quick", MEDIUM, 2, 7),
    "base": ("paper", BASE, 1, 3),
}
PEERS = {"pytorch": "nn.Transformer", "compiled": "it compiled", "joeynmt": "JoeyNMT"}
PRODUCT, PRODUCTS = (2048, 256, 256), 10
"""A shape at which the matrix library is at its best, and how many make a step."""
PROFILE = {
    "matrix products": ("aten::mm", "aten::addmm", "_Linear", "_ProjectedLoss"),
    "attention": ("_Attend", "aten::_scaled_dot"),
    "dropout": ("_Dropout",),
    "layer norm": ("aten::native_layer_norm",),
    "copies": ("aten::copy_",),
    "Adam": ("Optimizer", "aten::_fused_adam"),
}


def profile(setup: Setup, store: Store, steps: int) -> dict[str, float]:
    """Shares of a step's time."""
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=steps, repeat=1)
    with contextlib.suppress(TimeoutError), torch.profiler.profile(schedule=schedule) as profiler:

        def tick() -> None:
            profiler.step()
            if profiler.step_num > steps:
                raise TimeoutError

        ours(tick, setup, store)
    spent: Counter[str] = Counter()
    for event in profiler.key_averages():
        part = next((name for name, keys in PROFILE.items() if event.key.startswith(keys)), "other")
        spent[part] += event.self_cpu_time_total
    return {part: spent[part] / spent.total() for part in (*PROFILE, "other")}


def multiply(tick: Tick) -> None:
    x, w = torch.randn(PRODUCT[:2]), torch.randn(PRODUCT[1:])
    while True:
        for _ in range(PRODUCTS):
            torch.mm(x, w)
        tick()


def run(bench: Bench) -> None:
    store, profiles = bench.store, {}
    heading("shape", "our ms a step", *(f"× {x}" for x in PEERS.values()), "GFLOP/s, ours and mm's")
    for name, (scale, settings, steps, rounds) in SHAPES.items():
        setup = bench.setup(settings, scale)
        builds = [peers.pytorch] if name == "base" else [peers.pytorch, peers.compiled]
        if name != "base" and importlib.util.find_spec("joeynmt"):
            builds.append(peers.joeynmt)
        contenders = {b.__name__: (peers.train, (b, setup, store.cache)) for b in builds}
        contenders["multiply"] = (multiply, ())
        seconds = race({"ours": (ours, (setup, store)), **contenders}, steps, rounds)
        flops = task_of(setup).size(setup.config, setup, store.cache).flops
        rate = flops / setup.config["train.steps"] / median(seconds["ours"])
        peak = 2 * math.prod(PRODUCT) * PRODUCTS / min(seconds["multiply"])
        row(
            name,
            spread([1000 * x for x in seconds["ours"]], 0),
            *(ratios(seconds[x], seconds["ours"]) if x in seconds else "not run" for x in PEERS),
            f"{rate / 1e9:.0f} and {peak / 1e9:.0f}",
        )
        profiles[name] = alone(profile, setup, store, steps)
    print()
    heading("shape", *PROFILE, "other")
    for name, shares in profiles.items():
        row(name, *(f"{share:.0%}" for share in shares.values()))
