"""Against PyTorch's own bfloat16 products, whether this processor has them or not."""

import pytest
import torch
import torch.nn.functional as F

from lightning_modules.kernels import bf16, short_attention
from lightning_modules.training.loss import smoothed_loss
from lightning_modules.translation.batches import make_batch
from lightning_modules.translation.config import TranslatorConfig
from lightning_modules.translation.translator import Translator


@pytest.fixture(params=[True, False], ids=["native", "widened"], autouse=True)
def products(request, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(bf16, "is_native", lambda: request.param)


def mixed():
    return torch.autocast("cpu", torch.bfloat16)


def assert_near(ours, theirs, inputs, share):
    """In values and gradients, each by its whole norm."""
    push = torch.randn_like(ours)
    found, expected = ([x, *torch.autograd.grad(x, inputs, push)] for x in (ours, theirs.float()))
    for one, other in zip(found, expected, strict=True):
        assert one.dtype == torch.float32
        assert (one - other).norm() <= share * other.norm() + 1e-5


def test_every_kind_of_number_is_rounded_as_pytorch_rounds_it():
    upper = torch.arange(-(2**15), 2**15, dtype=torch.int32)[:, None] << 16
    x = (upper | torch.tensor([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF]).int()).view(torch.float32)
    before, found = x.clone(), bf16.rounded(x).float()
    torch.testing.assert_close(found, x.bfloat16().float(), rtol=0, atol=0, equal_nan=True)
    assert x.view(torch.int32).equal(before.view(torch.int32))


def test_a_product_is_pytorchs_but_for_the_order_of_its_sums():
    a, b = torch.randn(37, 64), torch.randn(64, 48)
    found = bf16.product(bf16.narrowed(a), bf16.rounded(b), len(a))
    assert (found == (a.bfloat16() @ b.bfloat16()).float()).float().mean() > 0.99


@pytest.mark.parametrize("rows", [(1,), (64,), (5, 27)])
def test_a_linear_layer_equals_autocasts(rows):
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((*rows, 24), (40, 24), (40,))]
    with mixed():
        ours, theirs = bf16.linear(*inputs), F.linear(*inputs)
    assert not ours.equal(F.linear(*inputs))
    assert_near(ours, theirs, inputs, 0.01)


def test_the_loss_equals_autocasts_over_several_chunks():
    hidden, weight = (torch.randn(rows, 8, requires_grad=True) for rows in (300, 5000))
    labels = torch.randint(5000, (300,))
    with mixed():
        ours = smoothed_loss(hidden, weight, labels, 0.1)
        theirs = F.cross_entropy(hidden @ weight.T, labels, reduction="sum", label_smoothing=0.1)
    assert_near(ours, theirs, [hidden, weight], 0.01)


@pytest.mark.parametrize(
    "part",
    [
        {},
        {"d_model": 64, "heads": 1},
        {"attention": "additive"},
        {"architecture": "lstm"},
        {"architecture": "conv"},
    ],
    ids=str,
)
def test_a_whole_model_stays_near_float32(part):
    shape = {"layers": 1, "d_model": 16, "d_ff": 16, "dropout": 0, "feed_forward": "gelu"}
    module = Translator(TranslatorConfig(model=shape | part), 30, seed=0)
    batch = make_batch(*torch.randint(4, 30, (2, 9, 7)).tolist())
    with mixed():
        loss = module.summed_loss(batch)
    assert_near(loss, module.summed_loss(batch), [module.model.output_weight], 0.05)


def test_our_attention_kernel_stays_in_use(monkeypatch):
    module, seen = Translator(TranslatorConfig(model={"layers": 1, "d_model": 16}), 30, 0), []
    kernel = short_attention._AttendInTiles
    forward = kernel.forward
    monkeypatch.setattr(
        short_attention._AttendInTiles, "forward", lambda *x: seen.append(1) or forward(*x)
    )
    with mixed():
        module.summed_loss(make_batch([[4, 5]], [[6]]))
    assert len(seen) == 3
