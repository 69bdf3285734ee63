"""A computed claim that reads the model must fail on a model that lacks the property."""

import pytest
import torch

from lightning_modules.models import mixing
from lightning_modules.models.attention import Attention
from lightning_modules.models.build import build_model
from lightning_modules.models.config import ModelConfig
from lightning_modules.paper.claims import heads_differ, mask_hides_the_future
from lightning_modules.special_tokens import END

HEADS = 4
WORDS = torch.randint(END + 1, 30, (3, 9), generator=torch.Generator().manual_seed(0))


@pytest.fixture
def model():
    with torch.no_grad():
        yield build_model(ModelConfig(layers=1, d_model=32, heads=HEADS), 30, seed=0).eval()


def test_a_decoder_that_sees_the_future_is_found_out(model, monkeypatch):
    assert mask_hides_the_future(model, WORDS, WORDS)[0] is True
    monkeypatch.setattr(mixing, "distance_pattern", lambda *_: None)
    assert mask_hides_the_future(model, WORDS, WORDS)[0] is False


def test_heads_that_are_copies_of_one_do_not_differ(model):
    layers = [x for x in model.modules() if isinstance(x, Attention)]
    projections = [p for x in layers for part in (x.query, x.key) for p in part.parameters()]
    for weights in projections:
        weights.mul_(10)  # sharp attention, as after training
    assert heads_differ(model, WORDS, WORDS)[0] is True
    for weights in projections:
        weights.copy_(torch.cat([weights.chunk(HEADS)[0]] * HEADS))
    assert heads_differ(model, WORDS, WORDS)[0] is False
