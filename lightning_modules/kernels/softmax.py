"""What training and search need from a softmax over the vocabulary, in few passes over a row."""

from typing import Any

import numpy as np

from lightning_modules.kernels.arrays import Array
from lightning_modules.kernels.simd import (
    LANES,
    any_above,
    exp,
    kernel,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
)


@kernel
def _peak_and_sum(row: Array) -> Any:
    whole = len(row) - len(row) % LANES
    peaks, sums = splat(-np.inf), splat(0)
    for at in range(0, whole, LANES):
        peaks, sums = maximum(peaks, load(row, at)), sums + load(row, at)
    peak, summed = largest(peaks), total(sums)
    for at in range(whole, len(row)):
        peak, summed = max(peak, row[at]), summed + row[at]
    return peak, summed


@kernel
def _exponentiate(row: Array, peak: float, out: Array) -> Any:
    """Writes e^(row - peak) and returns its sum."""
    whole = len(row) - len(row) % LANES
    masses = splat(0)
    for at in range(0, whole, LANES):
        weights = exp(load(row, at) - splat(peak))
        store(out, at, weights)
        masses = masses + weights
    mass = total(masses)
    for at in range(whole, len(row)):
        out[at] = np.exp(row[at] - peak)
        mass += out[at]
    return mass


@kernel
def cross_entropy_in_place(logits: Array, labels: Array, smoothing: float) -> float:
    """Returns the summed, smoothed loss and leaves its gradient in `logits` [tokens, tokens]."""
    loss = 0.0
    uniform = np.float32(smoothing / logits.shape[1])
    for token in range(len(logits)):
        row, label = logits[token], labels[token]
        peak, summed = _peak_and_sum(row)
        loss += peak - (1 - smoothing) * row[label] - uniform * summed
        mass = _exponentiate(row, peak, row)
        loss += np.log(mass)
        inverse = np.float32(1) / mass
        for at in range(len(row)):
            row[at] = row[at] * inverse - uniform
        row[label] -= 1 - smoothing
    return loss


@kernel
def row_losses(logits: Array, labels: Array, losses: Array) -> None:
    """Each row's negative log-likelihood. It overwrites `logits`."""
    for token in range(len(logits)):
        row = logits[token]
        peak = _peak_and_sum(row)[0]
        behind = peak - row[labels[token]]
        losses[token] = behind + np.log(_exponentiate(row, peak, row))


@kernel
def _insert(value: float, piece: int, values: Array, pieces: Array) -> None:
    """Into a list in falling order, whose last entry drops out."""
    at = len(values) - 1
    while at > 0 and values[at - 1] < value:
        values[at], pieces[at] = values[at - 1], pieces[at - 1]
        at -= 1
    values[at], pieces[at] = value, piece


@kernel
def most_likely(logits: Array, first: int, values: Array, pieces: Array, log_sums: Array) -> None:
    """Per row: the largest logits from column `first` on, their columns, and log Σ e^logit."""
    size = logits.shape[1]
    scratch = np.empty(size, np.float32)
    for token in range(len(logits)):
        row, best, best_pieces = logits[token], values[token], pieces[token]
        best[:] = -np.inf
        best_pieces[:] = first
        for start in range(first, size, LANES):
            if start + LANES > size or any_above(load(row, start), splat(best[-1])):
                for piece in range(start, min(start + LANES, size)):
                    if row[piece] > best[-1]:
                        _insert(row[piece], piece, best, best_pieces)
        peak = best[0]
        for piece in range(first):
            peak = max(peak, row[piece])
        log_sums[token] = peak + np.log(_exponentiate(row, peak, scratch))
