import pytest
import torch
import torch.nn.functional as F

from lightning_modules.kernels import step_attention
from lightning_modules.kernels.history import History


def searched(heads, width, steps=40):
    """A history at each step of a random search, beside keys and values that are copied plainly."""
    torch.manual_seed(0)
    plain = torch.randn(2, 9, 3, heads, width)
    history = History(*plain).append(*plain)
    for step in range(steps):
        parents = torch.randint(plain.shape[1], (9 - step // 6,))
        newest = torch.randn(2, len(parents), 1, heads, width)
        plain = torch.cat([plain[:, parents], newest], dim=2)
        history.keep(parents)
        yield history.append(*newest), plain


def test_a_history_holds_what_copying_would_in_fewer_rows():
    written = 27
    for history, plain in searched(heads=2, width=3):
        assert torch.equal(torch.stack(history.copies()), plain)
        written += plain.shape[1]
    assert history.size < written / 2


def test_gradients_pass_through_a_history():
    x = torch.randn(12, 2, 1, 1, 3, requires_grad=True)
    history, swap = History(x[0], x[0]), torch.tensor([1, 0])
    total = 0
    for newest in x:
        history.keep(swap)
        keys, values = history.append(newest, 2 * newest).copies()
        total = total + (keys * values).sum()
    uses = torch.arange(12, 0, -1).view(-1, 1, 1, 1, 1)
    torch.testing.assert_close(torch.autograd.grad(total, x)[0], 4 * x * uses)


@pytest.mark.parametrize("shape", [(16, 1), (8, 2), (8, 4), (6, 8), (1, 16), (3, 32), (2, 48)])
def test_a_step_equals_pytorchs_attention(shape):
    for history, (keys, values) in searched(*shape):
        q, allowed = torch.randn(len(keys), 1, *shape), torch.rand(keys.shape[:2]) < 0.6
        allowed[0] = False
        inputs = (x.double().transpose(1, 2) for x in (q, keys, values))
        expected = F.scaled_dot_product_attention(*inputs, allowed[:, None, None], scale=0.7)
        found = step_attention.attend_in_step(q, history, allowed, 0.7)
        torch.testing.assert_close(found, expected.transpose(1, 2).float(), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("shape", [(1, 8), (3, 8), (4, 12), (2, 24)])
def test_a_step_refuses_heads_that_do_not_fill_vectors(shape):
    history, (keys, _) = next(searched(*shape))
    with pytest.raises(ValueError, match="do not fit"):
        step_attention.attend_in_step(keys[:, :1], history, history.rows >= 0, 1.0)


def test_a_step_hides_no_nan():
    history, (keys, _) = next(searched(1, 16))
    history.keys[history.rows[0, 1]] = torch.nan
    assert (
        step_attention.attend_in_step(keys[:, :1], history, history.rows >= 0, 1.0)[0].isnan().all()
    )
