import pytest
import torch

from lightning_modules.paper.layer_costs import KINDS, multiplications, path_length

N, D = 100, 8
# Attention multiplies twice; a window of ±16 holds 33; a kernel of 3 reaches two back.
EXPECTED = {
    "self-attention": (2 * N * N * D, 1),
    "restricted": (2 * 33 * N * D, 7),
    "recurrent": (2 * N * D * D, 99),
    "convolutional": (3 * N * D * D, 50),
    "dilated conv.": (3 * N * D * D, 5),
}


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
def test_counts_and_paths_follow_the_formulas(kind):
    torch.manual_seed(0)
    found = multiplications(kind.layer(D), torch.randn(N, D)), path_length(kind, N)
    assert found == EXPECTED[kind.name]
