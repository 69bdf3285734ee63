"""A training step of the language model: the product's own path against a plain PyTorch GPT."""

import itertools
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ablations.records.plan import Setup
from ablations.tasks.language_model.inputs import encoded_text_of, stream_shares, typed_config
from ablations.tasks.lightning.devices import set_up_torch
from benchmarks.harness import Bench, Tick, heading, race, ratios, row, spread
from benchmarks.ours import ours
from lightning_modules.language_model.batches import WindowSteps
from lightning_modules.language_model.config import DecoderConfig
from lightning_modules.models.positions import sinusoids

# The steps in a round, and the rounds.
SCALES = {"quick": (10, 9), "laptop": (4, 9), "full": (1, 7)}
PEERS = ("plain", "compiled")


class Block(nn.Module):
    """As in nanoGPT: one product for queries, keys and values, and fused causal attention."""

    def __init__(self, shape: DecoderConfig) -> None:
        super().__init__()
        width, self.heads, self.dropout = shape.d_model, shape.heads, nn.Dropout(shape.dropout)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.output = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.expand, self.contract = nn.Linear(width, shape.d_ff), nn.Linear(shape.d_ff, width)

    def forward(self, x: Tensor) -> Tensor:
        three = self.qkv(self.first_norm(x)).chunk(3, dim=2)
        q, k, v = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in three)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.dropout(self.output(mixed.transpose(1, 2).flatten(2)))
        return x + self.dropout(self.contract(self.expand(self.second_norm(x)).relu()))


def plain(tick: Tick, setup: Setup, cache: Path, is_compiled: bool = False) -> None:
    """On our batches, and with our settings of the allocator, which it gains from too."""
    set_up_torch(1)
    config, text = typed_config(setup.config), encoded_text_of(setup, cache)
    shape, updates = (
        config.model,
        WindowSteps(stream_shares(setup.config, text), config.model.context, config.train, 1),
    )
    embedding = nn.Embedding(text.vocab_size, shape.d_model)
    nn.init.normal_(embedding.weight, std=shape.d_model**-0.5)
    blocks = (Block(shape) for _ in range(shape.layers))
    stack = nn.Sequential(nn.Dropout(shape.dropout), *blocks, nn.LayerNorm(shape.d_model))
    table = sinusoids(torch.arange(shape.context), shape.d_model)
    parameters = [embedding.weight, *stack.parameters()]
    optimizer = torch.optim.Adam(parameters, betas=(0.9, 0.98), eps=1e-9, fused=True)

    def loss(inputs: Tensor, labels: Tensor) -> Tensor:
        hidden = stack(embedding(inputs) * shape.d_model**0.5 + table)
        return F.cross_entropy(F.linear(hidden, embedding.weight).flatten(0, 1), labels)

    loss_of = torch.compile(loss) if is_compiled else loss
    for step in itertools.count():
        [(inputs, labels)] = updates.at(step).batches
        optimizer.zero_grad()
        loss_of(inputs, labels).backward()
        optimizer.param_groups[0]["lr"] = config.train.learning_rate_at(step + 1)
        optimizer.step()
        tick()


def run(bench: Bench) -> None:
    store = bench.store
    heading("preset", "our ms a step", "× the plain GPT", "× it compiled")
    for scale, (steps, rounds) in SCALES.items():
        setup = bench.text_setup(scale)
        peers = {name: (plain, (setup, store.cache, name == "compiled")) for name in PEERS}
        seconds = race({"ours": (ours, (setup, store)), **peers}, steps, rounds)
        milliseconds = spread([1000 * x for x in seconds["ours"]], 0)
        row(scale, milliseconds, *(ratios(seconds[x], seconds["ours"]) for x in PEERS))
