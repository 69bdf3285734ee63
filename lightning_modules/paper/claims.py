"""The paper's claims that a computation settles.

Each takes a trained model and a batch of sources and decoder inputs, and returns whether the
claim holds and what it found.
"""

import itertools

import torch
from torch import Tensor

from lightning_modules.models.architecture import Architecture
from lightning_modules.models.attention import observe_attention
from lightning_modules.models.build import build_model
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.positions import sinusoids
from lightning_modules.special_tokens import END, PAD

Finding = tuple[bool | None, str]


def dot_products_saturate(model: Architecture, source: Tensor, target: Tensor) -> Finding:
    d_k, generator = 128, torch.Generator().manual_seed(0)
    queries, keys = torch.randn(2, 2000, 20, d_k, generator=generator)
    logits = (queries[:, :1] * keys).sum(-1)

    def jacobian_norm(scores: Tensor) -> float:
        p = scores.softmax(-1)
        return float((p.diag_embed() - p[:, :, None] * p[:, None]).norm(dim=(1, 2)).median())

    variance, plain, scaled = (
        float(logits.var()),
        jacobian_norm(logits),
        jacobian_norm(logits / d_k**0.5),
    )
    return abs(variance / d_k - 1) < 0.1 and plain < scaled / 2, (
        f"for unit normal q and k at d_k {d_k}, q·k has variance {variance:.0f}; the softmax's "
        f"median gradient norm is {plain:.3f} unscaled and {scaled:.3f} scaled"
    )


def additive_needs_more_memory(model: Architecture, source: Tensor, target: Tensor) -> Finding:
    q, k, w = (torch.zeros(shape, requires_grad=True) for shape in ((30, 64), (30, 64), (64,)))

    def kept(additive: bool) -> int:
        sizes: dict[int, int] = {}

        def count(x: Tensor) -> Tensor:
            sizes[x.data_ptr()] = x.numel()
            return x

        with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(count, lambda x: x):
            ((q[:, None] + k).tanh() @ w if additive else q @ k.T).softmax(-1)
        return sum(sizes.values())

    ratio = kept(True) / kept(False)
    return ratio > 1, (
        f"written plainly, additive scores keep {ratio:.0f}× the values for the backward pass "
        "(30 tokens, d_k 64); ours recompute them, and pay in time instead"
    )


def sinusoids_shift_linearly(model: Architecture, source: Tensor, target: Tensor) -> Finding:
    width, positions, worst = model.output_weight.shape[1] // 2 * 2, torch.arange(500), 0.0
    for shift in (1, 7, 100):
        pairs = sinusoids(torch.tensor([shift]), width).view(-1, 2).tolist()
        rotation = torch.block_diag(*(torch.tensor([[c, -s], [s, c]]) for s, c in pairs))
        error = sinusoids(positions, width) @ rotation - sinusoids(positions + shift, width)
        worst = max(worst, float(error.abs().max()))
    return (
        worst < 1e-3,
        f"one matrix for each k of 1, 7 and 100 maps 500 positions to within {worst:.1g}",
    )


def order_needs_positions(model: Architecture, source: Tensor, target: Tensor) -> Finding:
    words, real = torch.arange(END + 1, END + 13)[None], torch.ones(1, 12, dtype=torch.bool)

    def change(positions: str) -> float:
        config = ModelConfig(layers=2, d_model=64, d_ff=128, positions=positions)
        encode = build_model(config, 20, seed=0).eval().encode
        return float((encode(words, real) - encode(words.flip(1), real).flip(1)).abs().max())

    without, with_sinusoids = change("none"), change("sinusoidal")
    return without < 1e-4 < with_sinusoids, (
        f"reversing a sentence changes its words' encodings by at most {without:.1g} without "
        f"positions, and by {with_sinusoids:.1f} with sinusoids"
    )


def heads_differ(model: Architecture, source: Tensor, target: Tensor) -> Finding:
    """Holds if two heads of a layer put, on average, over a quarter of their weight elsewhere."""
    real = source != PAD
    with observe_attention(model) as seen:
        model.encode(source, real)
    distances = [
        float((one - other).abs().sum(-1)[real].mean() / 2)
        for layer in seen.values()
        for one, other in itertools.combinations(layer.weights.unbind(1), 2)
    ]
    if not distances:
        return None, "the baseline's encoder has no two heads to compare"
    mean = sum(distances) / len(distances)
    return mean > 0.25, (
        f"two heads of one trained encoder layer put {mean:.0%} of their weight on different "
        "words, on average (the bar is 25%); whether the weights show how words relate is "
        "not tested"
    )


def mask_hides_the_future(model: Architecture, source: Tensor, target: Tensor) -> Finding:
    real = source != PAD
    memory = model.encode(source, real)
    whole, state, stepped = model.decode(target, memory, real), model.start(memory, real), []
    for tokens in target.split(1, dim=1):
        stepped.append(model.step(tokens, state))
        state.advance(torch.arange(len(target)))
    error = float((whole - torch.cat(stepped, dim=1))[target != PAD].abs().max())
    return error < 1e-3, (
        "after one pass of the encoder, decoding token by token, with no later token given, "
        f"matches the masked pass over the whole target to within {error:.1g}"
    )
