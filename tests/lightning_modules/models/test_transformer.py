import math

import pytest
import torch
from torch import nn

from ablations.tasks.translation.training import sentence_flops
from lightning_modules.kernels.masks import Mask
from lightning_modules.models.attention import Attention, observe_attention
from lightning_modules.models.build import build_model, skeleton
from lightning_modules.models.config import ModelConfig
from lightning_modules.models.positions import sinusoids
from lightning_modules.paper.layer_costs import restricted_attention
from lightning_modules.special_tokens import PAD
from lightning_modules.training.costs import count_parameters
from lightning_modules.training.loss import smoothed_loss
from lightning_modules.translation.batches import make_batch
from lightning_modules.translation.checks import check_model
from lightning_modules.translation.config import DecodeConfig
from lightning_modules.translation.search import search
from lightning_modules.translation.translator import decoder_outputs

BATCH = make_batch([[5, 6, 7, 8, 9], [10], []], [[7, 7], [8, 9, 10, 11, 12, 13], [4]])
VARIANTS = [
    {},
    {"norm": "pre", "positions": "learned", "max_positions": 4},
    {"attention": "additive", "positions": "none"},
    {"attention": "additive", "scaled": True, "d_k": 3, "d_v": 5, "window": 2},
    {"heads": 1, "d_k": 40, "norm": "none", "scaled": False, "window": 1},
    {"residual": False, "tie_embeddings": False},
    {"architecture": "lstm"},
    {"architecture": "conv", "norm": "pre"},
]


def config(**changes):
    return ModelConfig(**{"layers": 2, "d_model": 16, "d_ff": 24, "heads": 4} | changes)


def outputs(model, batch=BATCH):
    real = batch.source != PAD
    return model.decode(batch.target, model.encode(batch.source, real), real)


def tied_to_pytorch(ours, pre_norm):
    """An nn.Transformer, and a function that gives its parameters in terms of ours."""
    theirs = nn.Transformer(16, 4, 2, 2, 24, 0.0, batch_first=True, norm_first=pre_norm)
    values = {}

    def copy(name, *layers):
        joint = "_" if name.endswith("in_proj") else "."
        for kind in ("weight", "bias"):
            values[f"{name}{joint}{kind}"] = torch.cat([getattr(x, kind) for x in layers])

    for stack in ("encoder", "decoder"):
        if pre_norm:
            copy(f"{stack}.norm", getattr(ours, f"{stack}_norm"))
        else:
            getattr(theirs, stack).norm = None
        for n, layer in enumerate(getattr(ours, stack)):
            name, sites = f"{stack}.layers.{n}", {"self_attn": layer.self_attention}
            around = [layer.around_self, layer.around_feed_forward]
            if stack == "decoder":
                sites["multihead_attn"] = layer.cross_attention
                around.insert(1, layer.around_cross)
            for site, x in sites.items():
                copy(f"{name}.{site}.in_proj", x.query, x.key, x.value)
                copy(f"{name}.{site}.out_proj", x.output)
            for m, connection in enumerate(around, 1):
                copy(f"{name}.norm{m}", connection.norm)
            copy(f"{name}.linear1", layer.feed_forward.expand)
            copy(f"{name}.linear2", layer.feed_forward.contract)
    return theirs, values


def papers_sinusoids(length, width):
    def value(position, column):
        angle = position / 10000 ** (2 * (column // 2) / width)
        return math.cos(angle) if column % 2 else math.sin(angle)

    return torch.tensor([[value(p, c) for c in range(width)] for p in range(length)])


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("norm", ["post", "pre"])
def test_equals_pytorchs_transformer_in_values_and_gradients(norm):
    ours = build_model(config(norm=norm, dropout=0), 20, seed=1)
    torch.manual_seed(0)
    for parameter in ours.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    theirs, values = tied_to_pytorch(ours, norm == "pre")
    embedded = [
        ours.output_weight[tokens] * 4 + papers_sinusoids(tokens.shape[1], 16)
        for tokens in (BATCH.source, BATCH.target)
    ]
    masks = {
        "tgt_mask": nn.Transformer.generate_square_subsequent_mask(BATCH.target.shape[1]),
        "src_key_padding_mask": BATCH.source == PAD,
        "memory_key_padding_mask": BATCH.source == PAD,
    }
    expected = torch.func.functional_call(theirs, values, tuple(embedded), masks, strict=True)
    found, direction = outputs(ours), torch.randn_like(expected)
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    gradients = [
        torch.autograd.grad(x, list(ours.parameters()), direction) for x in (found, expected)
    ]
    torch.testing.assert_close(*gradients, atol=2e-4, rtol=1e-3)


def test_sinusoids_of_an_odd_width_follow_the_formula():
    torch.testing.assert_close(sinusoids(torch.arange(40), 7), papers_sinusoids(40, 7))


def test_the_worked_example():
    attention = Attention(config(d_model=64, heads=1).resolved())
    query, keys = torch.ones(1, 1, 1, 64), torch.tensor([112 / 64, 96 / 64]).view(1, 2, 1, 1)
    keys = keys.expand(1, 2, 1, 64)
    with observe_attention(attention) as seen:
        attention(query, keys, keys, Mask(torch.ones(1, 2, dtype=torch.bool)))
    assert seen[""].logits.flatten().tolist() == [14, 12]
    assert seen[""].weights.flatten().tolist() == pytest.approx([0.88, 0.12], abs=0.005)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_no_future_no_padding_and_a_faithful_cache(changes):
    names = ["shapes", "future", "padding", "cache", "gradients"]
    assert {name: problem for name, problem, _ in check_model(config(**changes))} == dict.fromkeys(
        names
    )


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_a_row_of_nothing_but_padding_gives_no_nan(changes):
    model = build_model(config(**changes), 20, seed=1)
    batch = BATCH._replace(source=BATCH.source * torch.tensor([[1], [1], [PAD]]))
    (output := outputs(model, batch)).square().sum().backward()
    assert output.isfinite().all()
    assert all(x.grad.isfinite().all() for x in model.parameters() if x.grad is not None)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_fast_paths_agree_with_the_plain_one(changes):
    model = build_model(config(dropout=0, **changes), 20, seed=1)
    direction = torch.randn(3, 7, 16, generator=torch.Generator().manual_seed(0))

    def values_and_gradients():
        output = outputs(model)
        parameters = list(model.parameters())
        return output, torch.autograd.grad(output, parameters, direction, materialize_grads=True)

    fast = values_and_gradients()
    with observe_attention(model):
        plain = values_and_gradients()
    torch.testing.assert_close(fast, plain, atol=2e-3, rtol=2e-3)


def test_all_three_sites_use_the_score():
    model = build_model(config(attention="additive", layers=1), 20, seed=1)
    sites = [name.removesuffix(".score.weight") for name in model.state_dict() if "score" in name]
    assert sites == [
        "encoder.0.self_attention",
        "decoder.0.self_attention",
        "decoder.0.cross_attention",
    ]


def test_the_learned_table_is_never_overrun():
    model = build_model(config(positions="learned", max_positions=3), 20, seed=1).eval()
    [output] = search(model, [[5] * 30], DecodeConfig(alpha=9, extra_length=10))
    assert len(output) > 3
    added = model.positions.add(torch.zeros(1, 9, 16), torch.arange(9))[0]
    assert added[2:].eq(added[2]).all() and not added[1].equal(added[2])


def test_the_window_is_table_ones_restricted_attention():
    model = build_model(
        config(heads=1, window=2, layers=1, positions="none", dropout=0), 20, seed=1
    )
    attention, source = model.encoder[0].self_attention, torch.arange(4, 16)[None]
    for layer in (attention.query, attention.key):
        layer.weight.data = torch.eye(16)
    with observe_attention(model) as seen:
        model.encode(source, source != PAD)
    x = model.embed_source(source)[0]
    weights = seen["encoder.0.self_attention"].weights[0, 0]
    torch.testing.assert_close(weights @ x, restricted_attention(x, window=2))


def test_rows_share_the_initial_values_of_the_layers_that_they_share():
    base = build_model(config(), 20, seed=1).state_dict()
    other = build_model(
        config(layers=3, attention="additive", positions="learned"), 20, 1
    ).state_dict()
    reseeded = build_model(config(), 20, seed=2).state_dict()
    assert all(base[name].equal(other[name]) for name in base)
    query, key = (f"encoder.0.self_attention.{name}.weight" for name in ("query", "key"))
    assert not base[query].equal(reseeded[query]) and not base[query].equal(base[key])


def test_initial_scales_are_the_papers():
    state = build_model(config(d_model=256), 400, seed=1).state_dict()
    assert state["embeddings.source.weight"].std() == pytest.approx(256**-0.5, rel=0.02)
    query = state["encoder.0.self_attention.query.weight"]
    assert query.abs().max() == pytest.approx(math.sqrt(6 / 512), rel=0.001)


def test_the_base_model_has_the_papers_size_and_the_usual_flops():
    model = skeleton(ModelConfig(), 40_960)
    assert count_parameters(model) == 44_138_496 + 512 * 40_960
    assert sentence_flops(model, 30, 30) == pytest.approx(6 * count_parameters(model), rel=0.02)


@pytest.mark.parametrize("architecture", ["lstm", "conv"])
def test_the_baselines_flops_count_every_matrix(architecture):
    shape = ModelConfig(architecture=architecture, layers=1, d_model=264)
    for model in (skeleton(shape, 100), build_model(shape, 100, seed=0)):
        assert sentence_flops(model, 9, 9) == pytest.approx(6 * count_parameters(model), rel=0.03)


@pytest.mark.parametrize("changes", VARIANTS, ids=str)
def test_off_the_cpu_a_step_never_reads_a_value(changes):
    """The meta device has no values, so anything that would make a GPU wait raises there."""
    model, batch = (
        build_model(config(**changes), 20, seed=1).to("meta"),
        BATCH.to(torch.device("meta")),
    )
    smoothed_loss(decoder_outputs(model, batch), model.output_weight, batch.labels, 0.1).backward()
    assert all(x.grad.is_meta for x in model.parameters())
