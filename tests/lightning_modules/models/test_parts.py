"""Each later part against PyTorch's own layer, or its formula written out."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from lightning_modules.language_model.checks import check_decoder
from lightning_modules.language_model.config import DecoderConfig
from lightning_modules.language_model.model import build_decoder
from lightning_modules.models.attention import Attention, observe_attention
from lightning_modules.models.build import build_model
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.layers import build_norm
from lightning_modules.models.mixing import build_context
from lightning_modules.models.parts import build_part
from lightning_modules.models.positions import Alibi, build_positions
from lightning_modules.training.checks import with_nonzero_parameters
from lightning_modules.training.config import TrainConfig
from lightning_modules.translation.checks import check_model
from tests.support import HAS_MUON, NEWEST_OPTIMIZER

SMALL = {"layers": 1, "d_model": 24, "d_ff": 10, "heads": 4, "dropout": 0}
MODERN = {"norm_type": "rms", "feed_forward": "swiglu", "kv_heads": 2, "qk_norm": True}


def config(**changes):
    return DecoderConfig(**SMALL | changes).resolved()


def agree(ours, theirs, inputs):
    """In values and in gradients."""
    push = torch.randn_like(ours)
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=1e-4)
    gradients = (torch.autograd.grad(x, inputs, push) for x in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=1e-3)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def gelu(x):
    return x * (1 + torch.erf(x / math.sqrt(2))) / 2


PLAIN = {
    "relu": lambda x: x.clamp(min=0),
    "gelu": gelu,
    "swish": lambda x: x / (1 + (-x).exp()),
    "relu2": lambda x: x.clamp(min=0) ** 2,
}
GATED = {
    "glu": lambda x: 1 / (1 + (-x).exp()),
    "bilinear": lambda x: x,
    "reglu": PLAIN["relu"],
    "geglu": gelu,
    "swiglu": PLAIN["swish"],
}


@pytest.mark.parametrize("name", [*PLAIN, *GATED])
def test_a_feed_forward_layer_follows_its_formula(name):
    layer = build_part(config(feed_forward=name, bias=False), "feed_forward", nn.Module)
    x = torch.randn(2, 5, 24, requires_grad=True)
    inner = x @ layer.expand.weight.T
    inner = PLAIN[name](inner) if name in PLAIN else GATED[name](x @ layer.gate.weight.T) * inner
    agree(layer(x), inner @ layer.contract.weight.T, [x, *layer.parameters()])
    assert sum(x.numel() for x in layer.parameters()) == (2 + (name in GATED)) * 24 * 10


@pytest.mark.parametrize("width", [3, 16, 41])
def test_rms_norm_is_pytorchs(width):
    norm = build_norm(config(norm_type="rms", d_model=width, heads=1))
    nn.init.normal_(norm.weight)
    x = (3 * torch.randn(2, width, 7) + 1).mT.requires_grad_()
    agree(norm(x), F.rms_norm(x, [width], norm.weight, 1e-6), [x, norm.weight])


def rotated(x):
    """[batch, heads, length, width], by a rotation matrix for each position."""
    width, turned = x.shape[3], []
    for position in range(x.shape[2]):
        matrix = torch.eye(width)
        for n in range(0, width - 1, 2):
            angle = position * 10_000 ** (-n / (width - width % 2))
            cos, sin = math.cos(angle), math.sin(angle)
            matrix[n : n + 2, n : n + 2] = torch.tensor([[cos, -sin], [sin, cos]])
        turned.append(x[:, :, position] @ matrix.T)
    return torch.stack(turned, dim=2)


def written_out(layer, shape, x, real, causal):
    def heads(linear, count):
        return linear(x).unflatten(2, (count, -1)).transpose(1, 2)

    q = heads(layer.query, shape.heads)
    k, v = (heads(linear, shape.key_value_heads) for linear in (layer.key, layer.value))
    if shape.qk_norm:
        q = q * (q.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * layer.query_norm.weight
        k = k * (k.square().mean(-1, keepdim=True) + 1e-6).rsqrt() * layer.key_norm.weight
    if shape.positions == "rotary":
        q, k = rotated(q), rotated(k)
    back = torch.arange(x.shape[1])[:, None] - torch.arange(x.shape[1])
    bias = torch.zeros(len(x), shape.heads, *back.shape)
    if shape.positions == "alibi":
        bias -= torch.tensor([1 / 4, 1 / 16, 1 / 64, 1 / 256])[:, None, None] * back.abs()
    hidden = ~real[:, None, None] | ((back < 0) & causal) | (back.abs() > (shape.window or 999))
    bias = bias.masked_fill(hidden, -math.inf)
    mixed = F.scaled_dot_product_attention(q, k, v, bias, enable_gqa=True)
    return layer.output(mixed.transpose(1, 2).flatten(2))


@pytest.mark.parametrize("kind", ["packed", "causal", "both ways"])
@pytest.mark.parametrize("length", [7, 70])
@pytest.mark.parametrize(
    "changes",
    [
        {"positions": "rotary", "kv_heads": 2, "qk_norm": True},
        {"positions": "rotary", "d_k": 5, "d_v": 19, "bias": False},
        {"positions": "alibi", "kv_heads": 1},
        {"positions": "alibi", "window": 3},
        {"positions": "alibi", "d_k": 40, "d_v": 40},
        {"d_k": 40, "d_v": 40},
    ],
    ids=str,
)
def test_every_path_of_attention_gives_what_is_written_out(changes, length, kind, monkeypatch):
    shape = config(**changes)
    layer, causal, packed = Attention(shape), kind != "both ways", kind == "packed"
    for parameter in layer.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    x, real = torch.randn(3, length, 24, requires_grad=True), torch.ones(3, length, dtype=bool)
    real[0, -2:] = packed
    places, inputs = torch.arange(length), [x, *layer.parameters()]
    context = build_context(
        build_positions(shape), places, real, causal, shape.window, None, packed
    )
    with observe_attention(layer):
        agree(layer.mix(x, context), written_out(layer, shape, x, real, causal), inputs)
    # So built-in parts must stay on a fused path.
    monkeypatch.delattr("lightning_modules.kernels.attention._plain_weights")
    agree(layer.mix(x, context), written_out(layer, shape, x, real, causal), inputs)


def test_alibi_has_press_s_slopes_for_any_number_of_heads():
    assert Alibi(config(heads=8)).slopes.tolist() == [2.0**-n for n in range(1, 9)]
    twelve = [2.0**-n for n in (*range(1, 9), 0.5, 1.5, 2.5, 3.5)]
    assert Alibi(config(heads=12)).slopes.tolist() == pytest.approx(twelve)


@pytest.mark.parametrize("score", ["dot", "additive"])
def test_attention_dropout_drops_weights_in_training_alone(score):
    shape = config(heads=1, attention=score, attention_dropout=0.25, bias=False)
    layer, x = Attention(shape), torch.eye(24).repeat(40, 1, 1)
    layer.value.weight.data = layer.output.weight.data = torch.eye(24)  # it returns its weights
    real = torch.ones(40, 24, dtype=bool)
    context = build_context(build_positions(shape), torch.arange(24), real, False, None)
    dropped, whole = layer.mix(x, context), layer.eval().mix(x, context)
    assert (dropped == 0).float().mean() == pytest.approx(0.25, abs=0.02) and whole.all()
    torch.testing.assert_close(dropped, whole / 0.75 * (dropped != 0))


@pytest.mark.parametrize("architecture", ["transformer", "lstm", "conv"])
def test_biases_and_depths_are_as_asked(architecture):
    changes = {"bias": False, "encoder_layers": 3, "decoder_layers": 2, "norm": "pre"}
    model = build_model(config(architecture=architecture, **changes), 20, seed=0)
    assert (len(model.encoder), len(model.decoder)) == (3, 2)
    assert not [name for name, _ in model.named_parameters() if "bias" in name]


def test_a_copied_config_keeps_its_depths_and_heads_together():
    shape = config(kv_heads=4, decoder_layers=1).model_copy(update={"layers": 5, "heads": 2})
    assert (shape.encoder_depth, shape.decoder_depth, shape.key_value_heads) == (5, 5, 2)
    assert hash(ModelConfig()) == hash(ModelConfig())


@pytest.mark.parametrize("positions", ["rotary", "alibi"])
def test_modern_parts_pass_the_checks_of_both_models(positions):
    shape, train = (
        config(positions=positions, **MODERN),
        TrainConfig(optimizer=NEWEST_OPTIMIZER).resolved(24),
    )
    for results in (check_model(shape, train), check_decoder(shape, train)):
        assert [problem for _, problem, _ in results] == [None] * (5 + HAS_MUON)


def test_the_language_model_is_pytorchs_stack_under_a_causal_mask():
    model = with_nonzero_parameters(
        build_decoder(config(layers=2, norm="pre", feed_forward="gelu"), 30, seed=0)
    )
    tokens = torch.randint(30, (2, 37))
    x = model.positions.add(model.embedding.weight[tokens] * 24**0.5, torch.arange(37))
    for ours in model.decoder:
        layer = nn.TransformerEncoderLayer(24, 4, 10, 0, "gelu", batch_first=True, norm_first=True)
        attention = ours.self_attention
        three = (attention.query, attention.key, attention.value)
        layer.self_attn.in_proj_weight.data = torch.cat([linear.weight for linear in three])
        layer.self_attn.in_proj_bias.data = torch.cat([linear.bias for linear in three])
        layer.self_attn.out_proj = attention.output
        layer.linear1, layer.linear2 = ours.feed_forward.expand, ours.feed_forward.contract
        layer.norm1, layer.norm2 = ours.around_self.norm, ours.around_feed_forward.norm
        x = layer(x, nn.Transformer.generate_square_subsequent_mask(37))
    agree(model(tokens), model.decoder_norm(x), [model.embedding.weight])


@pytest.mark.parametrize("positions", ["rotary", "alibi"])
def test_the_path_of_a_gpu_agrees_and_keeps_to_its_device(positions):
    shape, tokens = config(positions=positions, **MODERN), torch.randint(30, (2, 20))
    model = build_decoder(shape, 30, seed=0)
    fused = model(tokens)
    torch.testing.assert_close(model.double()(tokens).float(), fused, atol=1e-4, rtol=1e-4)
    model.to("meta")(tokens.to("meta")).sum().backward()
    assert all(x.grad.is_meta for x in model.parameters())
