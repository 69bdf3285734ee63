"""Counted FLOPs against the textbook's, for layers that PyTorch fuses."""

import pytest
import torch
from torch import nn

from lightning_modules.training.costs import flops_per_token

WIDTH, LENGTH = 16, 5
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("device", DEVICES)
def test_an_lstm_counts_its_eight_matrices(device):
    lstm, x = nn.LSTM(WIDTH, WIDTH).to(device), torch.ones(LENGTH, 1, WIDTH, device=device)
    cudnn = []
    lstm.register_forward_hook(lambda *_: cudnn.append(torch.backends.cudnn.enabled))
    assert flops_per_token(lstm, lambda: lstm(x)[0]) == 6 * 8 * WIDTH**2
    assert cudnn == [False] and torch.backends.cudnn.enabled


@pytest.mark.parametrize("device", DEVICES)
def test_pytorchs_own_attention_layer_counts_its_projections_and_scores(device):
    layer = nn.MultiheadAttention(WIDTH, 2, batch_first=True).to(device)
    x = torch.ones(1, LENGTH, WIDTH, device=device)
    counted = flops_per_token(layer, lambda: layer(x, x, x, need_weights=False)[0][0])
    assert counted == 6 * (4 * WIDTH**2 + 2 * LENGTH * WIDTH)
    assert torch.backends.mha.get_fastpath_enabled()
