"""Additive attention against the dot product: a step's time, and its peak memory."""

import resource

import psutil
import torch

from benchmarks.harness import Bench, alone, heading, race, ratios, row
from benchmarks.ours import ours
from benchmarks.training import SMALL
from lightning_modules.models.build import build_model
from lightning_modules.models.config import ModelConfig
from lightning_modules.training.loss import smoothed_loss
from lightning_modules.translation.batches import make_batch
from lightning_modules.translation.translator import decoder_outputs
from lightning_modules.translation.warm_up import warm_up_kernels

SHAPES = {"small": {"layers": 3, "d_model": 64, "d_ff": 256}, "base": {}}


def peak_megabytes(config: ModelConfig) -> float:
    """What a forward and backward pass over 32 sentences of 128 tokens adds to the process."""
    warm_up_kernels()
    model = build_model(config, 4000, seed=1)
    batch = make_batch(*torch.randint(4, 4000, (2, 32, 127)).tolist())
    before = psutil.Process().memory_info().rss
    smoothed_loss(decoder_outputs(model, batch), model.output_weight, batch.labels, 0.1).backward()
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before) / 1e6


def run(bench: Bench) -> None:
    scores = ("dot", "additive")
    setups = {score: bench.setup(SMALL | {"model.attention": score}) for score in scores}
    seconds = race({name: (ours, (x, bench.store)) for name, x in setups.items()}, 10, 9)
    heading("measure", "additive ÷ dot")
    row("step time, small", ratios(seconds["additive"], seconds["dot"]))
    for name, shape in SHAPES.items():
        dot, additive = (alone(peak_megabytes, ModelConfig(attention=x, **shape)) for x in scores)
        row(f"peak memory, {name}", f"{additive / dot:.2f} ({additive:.0f} MB ÷ {dot:.0f} MB)")
