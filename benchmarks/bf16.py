"""A training step on a CPU: bfloat16 against our own float32."""

from benchmarks.harness import Bench, alone, heading, race, ratios, row, spread
from benchmarks.ours import ours
from benchmarks.training import PROFILE, SHAPES, profile
from lightning_modules.kernels import bf16

PRECISIONS = ("float32", "bf16")


def run(bench: Bench) -> None:
    if not bf16.is_native():
        print("This processor has no instructions for bfloat16, so it is imitated.\n")
    profiles = {}
    heading("shape", "ms a step in float32", "in bf16", "× float32")
    for name, (scale, settings, steps, rounds) in SHAPES.items():
        setups = {x: bench.setup(settings | {"train.precision": x}, scale) for x in PRECISIONS}
        seconds = race({x: (ours, (setups[x], bench.store)) for x in setups}, steps, rounds)
        times = (spread([1000 * x for x in seconds[precision]], 0) for precision in setups)
        row(name, *times, ratios(*seconds.values()))
        profiles[name] = alone(profile, setups["bf16"], bench.store, steps)
    print()
    heading("shape, in bf16", *PROFILE, "other")
    for name, shares in profiles.items():
        row(name, *(f"{share:.0%}" for share in shares.values()))
