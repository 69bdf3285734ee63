"""Table 1: what each kind of layer costs, and how far apart it leaves two positions.

As in the paper's formulas, attention is the mixing alone, without its projections.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

LENGTHS = (128, 256, 512, 1024, 2048)
KERNEL = 3
WINDOW = 16

Mix = Callable[[Tensor], Tensor]
"""[length, width] -> the same."""


def self_attention(x: Tensor) -> Tensor:
    return (x @ x.T / math.sqrt(x.shape[1])).softmax(-1) @ x


def restricted_attention(x: Tensor, window: int = WINDOW) -> Tensor:
    """What `model.window` computes, at the cost it could have: that one masks all n² scores."""
    near = F.pad(x, (0, 0, window, window)).unfold(0, 2 * window + 1, 1)
    inside = F.pad(torch.ones(len(x), dtype=torch.bool), (window, window)).unfold(
        0, 2 * window + 1, 1
    )
    scores = (x[:, None] @ near)[:, 0] / math.sqrt(x.shape[1])
    weights = scores.masked_fill(~inside, -torch.inf).softmax(-1)
    return (weights[:, None] @ near.transpose(1, 2))[:, 0]


def _recurrent(width: int) -> Mix:
    cell = nn.RNNCell(width, width)

    def mix(x: Tensor) -> Tensor:
        states = [torch.zeros(1, width)]
        for token in x.split(1):
            states.append(cell(token, states[-1]))
        return torch.cat(states[1:])

    return mix


def _recurrent_hop(width: int) -> Mix:
    """One step of the recurrence, taken at every position at once."""
    cell = nn.RNNCell(width, width)
    return lambda states: cell(states, F.pad(states, (0, 0, 1, -1)))


def _convolution(width: int, dilation: int = 1) -> Mix:
    """It looks back, as the recurrent layer does."""
    layer = nn.Conv1d(width, width, KERNEL, dilation=dilation)
    return lambda x: layer(F.pad(x.T, ((KERNEL - 1) * dilation, 0))).T


@dataclass(frozen=True)
class Kind:
    name: str
    cost: str
    path: str
    layer: Callable[[int], Mix]
    """From the width."""
    hop: Callable[[int, int], Mix]
    """From the width and the number of hops before it."""


KINDS = (
    Kind("self-attention", "n²·d", "1", lambda d: self_attention, lambda d, _: self_attention),
    Kind(
        "restricted",
        "r·n·d",
        "n/r",
        lambda d: restricted_attention,
        lambda d, _: restricted_attention,
    ),
    Kind("recurrent", "n·d²", "n", _recurrent, lambda d, _: _recurrent_hop(d)),
    Kind("convolutional", "k·n·d²", "n/k", _convolution, lambda d, _: _convolution(d)),
    Kind(
        "dilated conv.", "k·n·d²", "log_k n", _convolution, lambda d, n: _convolution(d, KERNEL**n)
    ),
)


def multiplications(mix: Mix, x: Tensor) -> int:
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        mix(x)
    return int(counter.get_total_flops()) // 2


def _seconds(mix: Mix, x: Tensor) -> float:
    times = []
    for _ in range(7):
        started = time.perf_counter()
        with torch.no_grad():
            mix(x)
        times.append(time.perf_counter() - started)
    return min(times)


def path_length(kind: Kind, length: int) -> int:
    """The hops after which the last position's gradient has reached the first."""
    reached = torch.arange(length) == length - 1
    for hops in range(length):
        if reached[0]:
            return hops
        x = torch.randn(length, 4, requires_grad=True)
        (kind.hop(4, hops)(x) * torch.randn(length, 4))[reached].sum().backward()
        assert x.grad is not None
        reached = x.grad.any(dim=1)
    raise AssertionError(f"{kind.name} never connects the ends")


def _exponent(values: list[float]) -> float:
    return float(np.polyfit(np.log(LENGTHS), np.log(values), 1)[0])


def measure_layers(width: int) -> dict[str, Any]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    rows: list[dict[str, Any]] = []
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            for kind, length in ((kind, length) for kind in KINDS for length in LENGTHS):
                mix, x = kind.layer(width), torch.randn(length, width)
                rows.append({
                    "name": kind.name, "length": length, "formula": kind.cost,
                    "multiplications": multiplications(mix, x), "seconds": _seconds(mix, x),
                    "path_formula": kind.path, "path_length": path_length(kind, length),
                })  # fmt: skip
    finally:
        torch.set_num_threads(threads)

    def panel(key: str, formula: str | None, show: Callable[[float], str]) -> list[dict[str, str]]:
        lines = []
        for kind in KINDS:
            own = [row for row in rows if row["name"] == kind.name]
            cells = {f"n={row['length']}": show(row[key]) for row in own}
            paper = {"paper": own[0][formula]} if formula else {}
            fitted = f"{abs(_exponent([row[key] for row in own])):.2f}"
            lines.append({"layer": kind.name, **paper, **cells, "exponent": fitted})
        return lines

    exponents = {
        kind.name: {
            key: _exponent([row[key] for row in rows if row["name"] == kind.name])
            for key in ("multiplications", "seconds", "path_length")
        }
        for kind in KINDS
    }
    return {
        "scope": f"one layer of width d = {width}, kernel k = {KERNEL}, window r = ±{WINDOW}",
        "rows": rows,
        "exponents": exponents,
        "panels": {
            "Multiplications, counted, in millions": panel(
                "multiplications", "formula", lambda x: f"{x / 1e6:.1f}"
            ),
            "Milliseconds on one thread, the best of 7": panel(
                "seconds", None, lambda x: f"{1e3 * x:.2f}"
            ),
            "Longest path, from gradients": panel("path_length", "path_formula", str),
        },
        "notes": [
            "The exponent is that of n, fitted on logarithms.",
            "As in the paper's formulas, attention is counted without its projections.",
            "Only the recurrent layer takes n steps one after another; the others take one.",
        ],
    }
