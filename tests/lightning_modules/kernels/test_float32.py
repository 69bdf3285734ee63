"""Our float32 products against PyTorch's in float64, on any processor."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from lightning_modules.kernels import float32
from lightning_modules.training.loss import fused_token_losses, smoothed_loss

SHAPES = [(24, 1, 1), (25, 16, 64), (96, 256, 128), (600, 513, 65), (30, 7, 1)]
SHAPES += np.random.default_rng(0).integers(24, 300, (12, 3)).tolist()


@pytest.fixture(autouse=True)
def ours_everywhere(monkeypatch):
    monkeypatch.setattr(float32, "is_faster", lambda: True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


def agree(ours, theirs, *tensors):
    results = []
    for function, dtype in ((ours, torch.float32), (theirs, torch.float64)):
        own = [x.to(dtype).detach().requires_grad_() for x in tensors]
        value = function(*own)
        weights = torch.linspace(-1, 2, value.numel(), dtype=dtype).view(value.shape)
        results.append([value, *torch.autograd.grad(value, own, weights)])
    for one, other in zip(*results, strict=True):
        torch.testing.assert_close(
            one.double(), other, rtol=0, atol=1e-5 * other.abs().max().item()
        )
    return results[0][0]


@pytest.mark.parametrize(("rows", "terms", "columns"), SHAPES)
def test_linear_and_its_gradients(rows, terms, columns):
    x, weight = torch.randn(rows, terms), torch.randn(columns, terms)
    value = agree(float32.linear, F.linear, x, weight, torch.randn(columns))
    assert "_Linear" in type(value.grad_fn).__name__
    agree(float32.linear, F.linear, x, weight)


def test_inputs_that_are_not_contiguous_and_a_second_derivative():
    x, weight = torch.randn(40, 9, 5).transpose(0, 2), torch.randn(40, 33).T
    agree(float32.linear, F.linear, x, weight)

    def penalty(linear):
        def of(x, weight):
            [slope] = torch.autograd.grad(linear(x, weight).square().sum(), x, create_graph=True)
            return slope.square().sum()

        return of

    agree(penalty(float32.linear), penalty(F.linear), x, weight)


def test_the_losses():
    hidden, weight = torch.randn(700, 24), torch.randn(4099, 24) / 5
    labels = torch.randint(len(weight), (len(hidden),))
    value = agree(
        lambda x, w: smoothed_loss(x, w, labels, 0.1),
        lambda x, w: F.cross_entropy(x @ w.T, labels, reduction="sum", label_smoothing=0.1),
        hidden,
        weight,
    )
    assert "Packed" in type(value.grad_fn).__name__
    expected = F.cross_entropy(hidden @ weight.T, labels, reduction="none")
    torch.testing.assert_close(fused_token_losses(hidden, weight, labels), expected)


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(RuntimeError, match="cannot multiply"):
        float32.linear(torch.randn(30, 8), torch.randn(4, 9))
