"""On one card: a study of small models, and one run of the paper's base."""

import json
import math
from pathlib import Path
from statistics import mean, median

import torch

from ablations.execution.engines.local import usable_cores
from ablations.records.plan import Setup
from ablations.tasks.registry import task_of
from benchmarks import peers
from benchmarks.harness import Bench, Tick, ablate, alone, heading, race, ratios, row, spread
from benchmarks.ours import ours

SIDE = 8192
"""Of the square matrices whose product gives the card's rate."""


def tokens_an_update(setup: Setup, cache: Path) -> float:
    updates = peers.updates_of(setup, cache)
    return mean(updates.at(step).tokens for step in range(200))


def study(bench: Bench, device: str, scale: str, seeds: int, *flags: str) -> None:
    """`flags` are for our side alone."""
    setup, cache = bench.setup({}, scale), bench.store.cache
    loops = {x: (peers.train, (peers.pytorch, setup, cache, device, x)) for x in (False, True)}
    per_update = tokens_an_update(setup, cache)
    eager = per_update / min(map(median, race(loops, 40, 5).values()))
    command = ["run", "core", "--scale", scale, *(["--data", bench.data] if bench.data else [])]
    whole = [*command, "--seeds", seeds, "--format", "json", "--store"]
    wall, output = ablate(*whole, store := bench.scratch / "ours", *flags)
    folders = [store / run["folder"] for x in json.loads(output)["rows"] for run in x["runs"]]
    results = [json.loads((folder / "result.json").read_bytes()) for folder in folders]
    tokens = per_update * sum(x["steps"] for x in results)
    begun = min((folder / "config.json").stat().st_mtime for folder in folders)
    trained = max(path.stat().st_mtime for path in store.glob("runs/*/weights.pt"))
    rate = tokens / (trained - begun)
    heading("measure", "ours", "against", "ratio")
    row("target tokens a second", f"{rate:,.0f}", f"{eager:,.0f}", f"{rate / eager:.2f}")
    row("whole command", f"{wall:.0f} s", "", "")


def multiply(tick: Tick, device: str, side: int) -> None:
    x = torch.randn(side, side, device=device, dtype=torch.bfloat16)
    while True:
        torch.mm(x, x)
        tick()


def one_run(bench: Bench, device: str, scale: str, side: int, capture: bool) -> None:
    setup, store = bench.setup({"train.precision": "bf16"}, scale), bench.store
    contenders = {
        "ours": (ours, (setup, store, capture)),
        "eager": (peers.train, (peers.pytorch, setup, store.cache, device, True)),
        "multiply": (multiply, (device, side)),
    }
    seconds = race(contenders, 10, 7)
    flops = task_of(setup).size(setup.config, setup, store.cache).flops
    rate = flops / setup.config["train.steps"] / median(seconds["ours"])
    peak = 2 * math.pow(side, 3) / min(seconds["multiply"])
    row(
        "captured" if capture else "plain",
        spread([1000 * x for x in seconds["ours"]], 1),
        ratios(seconds["eager"], seconds["ours"]),
        f"{rate / peak:.0%} of {peak / 1e12:.1f} TFLOP/s",
    )


def run(bench: Bench) -> None:
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no GPU here.")
    print(f"{alone(torch.cuda.get_device_name)}, {usable_cores()} cores\n")
    study(bench, "cuda", "laptop", 5, "--capture")
    print()
    heading("the paper's base", "our ms an update", "× nn.Transformer", "share of the matrix rate")
    for capture in (False, True):
        one_run(bench, "cuda", "paper", SIDE, capture)
