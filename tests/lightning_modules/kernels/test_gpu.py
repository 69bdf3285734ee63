"""The Triton kernels against PyTorch in doubles, on inputs that bf16 holds exactly."""

import pytest
import torch
import torch.nn.functional as F

from lightning_modules.kernels import gpu
from lightning_modules.training.loss import IGNORED, smoothed_loss

pytestmark = pytest.mark.gpu


def draw(*shape, dtype=torch.float32):
    return torch.randn(shape, device="cuda").bfloat16().to(dtype).requires_grad_()


def assert_same(fused, plain, *inputs):
    doubles = [x.detach().double().requires_grad_() for x in inputs]
    with torch.autocast("cuda", torch.bfloat16), gpu.in_use():
        got = fused(*inputs)
    expected = plain(*doubles)
    upstream = draw(*got.shape, dtype=got.dtype).detach()
    ours = [got, *torch.autograd.grad(got, inputs, upstream)]
    theirs = [expected, *torch.autograd.grad(expected, doubles, upstream.double())]
    for one, other in zip(ours, theirs, strict=True):
        assert (one.double() - other).norm() <= 0.01 * other.norm()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("tokens", "inputs", "outputs"), [(700, 96, 256), (1, 70, 33)])
def test_linear(tokens, inputs, outputs, dtype):
    from lightning_modules.kernels.gpu.linear import linear

    x, weight = draw(2, tokens, inputs, dtype=dtype), draw(outputs, inputs)
    assert_same(linear, F.linear, x, weight, draw(outputs))
    assert_same(lambda *both: linear(*both, None), F.linear, x, weight)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    ("queries", "keys", "d_k", "d_v"), [(24, 24, 8, 8), (5, 47, 2, 12), (64, 33, 64, 64)]
)
def test_attention(queries, keys, d_k, d_v, causal):
    from lightning_modules.kernels.gpu.attention import attend_on_gpu

    real = torch.arange(keys, device="cuda") < torch.tensor([[keys], [3], [0]], device="cuda")
    pattern = real.new_ones(queries, keys).tril() if causal else None
    allowed = real[:, None, None] & (True if pattern is None else pattern)

    def plain(q, k, v):
        scores = torch.einsum("bqhd,bkhd->bhqk", q, k) * 0.3
        weights = scores.masked_fill(~allowed, -1e300).softmax(-1) * allowed
        return torch.einsum("bhqk,bkhd->bqhd", weights, v)

    shapes = (queries, d_k), (keys, d_k), (keys, d_v)
    inputs = [draw(3, length, 5, width, dtype=torch.bfloat16) for length, width in shapes]
    assert_same(lambda *qkv: attend_on_gpu(*qkv, real, pattern, 0.3), plain, *inputs)


@pytest.mark.parametrize(("pieces", "smoothing"), [(2000, 0.1), (4999, 0.3), (21, 0.0)])
def test_loss(pieces, smoothing):
    labels = torch.randint(pieces, (40,), device="cuda")
    labels[-3:] = IGNORED

    def plain(hidden, weight):
        logits = hidden @ weight.T / 4
        return F.cross_entropy(logits, labels, reduction="sum", label_smoothing=smoothing)

    def fused(hidden, weight):
        return smoothed_loss(hidden / 4, weight, labels, smoothing)

    assert_same(fused, plain, draw(40, 24), draw(pieces, 24))
