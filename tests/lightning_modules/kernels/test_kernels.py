import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from lightning_modules.kernels.masks import Mask
from lightning_modules.kernels.short_attention import attend_in_tiles
from lightning_modules.kernels.softmax import most_likely
from lightning_modules.models.attention import Attention, observe_attention
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import Dropout
from lightning_modules.models.scores import AdditiveScore
from lightning_modules.training.loss import smoothed_loss

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def plain_attention(q, k, v, w, allowed, scale):
    q, k, v = (x.double().transpose(1, 2) for x in (q, k, v))
    if w is None:
        scores = q @ k.mT
    else:
        scores = torch.einsum(
            "bhqkd,hd->bhqk", (q[:, :, :, None] + k[:, :, None]).tanh(), w.double()
        )
    weights = (scores * scale).masked_fill(~allowed, -1e300).softmax(-1) * allowed
    return (weights @ v).transpose(1, 2).float()


@seeded
@given(
    st.tuples(*[st.integers(1, n) for n in (7, 9, 20, 20, 19, 19)]),
    st.booleans(),
    st.integers(0, 99),
)
def test_attention_equals_its_formula_in_values_and_gradients(shape, additive, seed):
    batch, heads, queries, keys, d_k, d_v = shape
    torch.manual_seed(seed)
    sizes = [(batch, queries, heads, d_k), (batch, keys, heads, d_k), (batch, keys, heads, d_v)]
    inputs = [
        torch.randn(size, requires_grad=True) for size in [*sizes, (heads, d_k)][: 3 + additive]
    ]
    arguments = inputs if additive else [*inputs, None]
    real, pattern = torch.rand(batch, keys) < 0.7, torch.rand(queries, keys) < 0.8
    found = attend_in_tiles(*arguments, real, pattern, 0.5)
    expected = plain_attention(*arguments, real[:, None, None] & pattern, 0.5)
    direction = torch.randn_like(expected)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    gradients = [torch.autograd.grad(x, inputs, direction) for x in (found, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("size", [19.0, 60.0])
def test_additive_attention_is_right_where_large_queries_and_keys_cancel(size):
    attention = Attention(ModelConfig(d_model=4, heads=1, attention="additive").resolved())
    torch.manual_seed(0)
    q, k, v = torch.rand(3, 1, 5, 1, 4)
    inputs = (q + size - 1, k - size, v, Mask(torch.ones(1, 5, dtype=torch.bool)))
    with observe_attention(attention):
        expected = attention(*inputs)
    torch.testing.assert_close(attention(*inputs), expected, atol=1e-5, rtol=1e-4)


def test_additive_scores_in_chunks_equal_the_formula(monkeypatch):
    monkeypatch.setattr(AdditiveScore, "CHUNK", 100)
    score = AdditiveScore(ModelConfig(d_model=6, heads=2))
    q, k = (torch.randn(2, 2, n, 3, requires_grad=True) for n in (7, 4))
    expected = torch.einsum(
        "bhqkd,hd->bhqk", (q[:, :, :, None] + k[:, :, None]).tanh(), score.weight
    )
    both = [
        (x, torch.autograd.grad(x.square().sum(), [q, k, score.weight]))
        for x in (score(q, k), expected)
    ]
    torch.testing.assert_close(*both)


def test_attention_hides_no_nan():
    q, k, v = torch.randn(3, 1, 3, 1, 8)
    k[0, 1] = torch.nan
    masks = torch.ones(1, 3, dtype=torch.bool), torch.ones(3, 3, dtype=torch.bool)
    assert attend_in_tiles(q, k, v, None, *masks, 1.0).isnan().all()


@seeded
@given(
    st.integers(1, 600),
    st.sampled_from([5, 16, 37, 4100]),
    st.sampled_from([0, 0.1]),
    st.sampled_from([0.3, 10]),
)
def test_the_loss_equals_pytorchs(tokens, pieces, smoothing, size):
    torch.manual_seed(tokens)
    hidden, weight = (torch.randn(n, 6, requires_grad=True) for n in (tokens, pieces))
    labels = torch.randint(pieces, (tokens,))
    found = smoothed_loss(hidden * size, weight, labels, smoothing) / tokens
    logits = (hidden * size).double() @ weight.double().T
    expected = F.cross_entropy(logits, labels, label_smoothing=smoothing).float()
    both = [(x, torch.autograd.grad(x, [hidden, weight])) for x in (found, expected)]
    torch.testing.assert_close(*both, atol=2e-4, rtol=1e-4)


@seeded
@given(st.integers(9, 200), st.integers(1, 6))
def test_the_likeliest_pieces_equal_a_sort(pieces, count):
    torch.manual_seed(pieces)
    logits = 5 * torch.randn(7, pieces)
    values, found, log_sums = torch.empty(7, count), torch.empty(7, count).long(), torch.empty(7)
    most_likely(logits.numpy(), 3, values.numpy(), found.numpy(), log_sums.numpy())
    expected = logits[:, 3:].topk(count)
    assert values.equal(expected.values) and found.equal(expected.indices + 3)
    torch.testing.assert_close(log_sums, logits.logsumexp(1))


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.9])
def test_dropout_keeps_its_rate_and_its_independence(rate):
    torch.manual_seed(0)
    x = torch.ones(1000, 1001, requires_grad=True)
    first, second = Dropout(rate)(x), Dropout(rate)(x)
    dropped, again = ((y == 0).flatten().numpy() for y in (first, second))
    assert stats.binomtest(int(dropped.sum()), dropped.size, rate).pvalue > 1e-3
    assert first.max().item() == pytest.approx(1 / (1 - rate), rel=1e-4)
    # Neighbours share a 64-bit draw, and calls share the generator that seeds them.
    for other in (again, *(np.roll(dropped, lag) for lag in (1, 2, 3, 4, 1001))):
        assert abs(np.corrcoef(dropped, other)[0, 1]) < 0.004
    assert torch.autograd.grad(first.sum(), x)[0].equal(first)
    assert Dropout(rate).eval()(x) is x
