import itertools

import pytest
import torch

from lightning_modules.models.architecture import Architecture
from lightning_modules.models.build import build_model
from lightning_modules.models.config import ModelConfig
from lightning_modules.pieces import END
from lightning_modules.translation.batches import make_batch
from lightning_modules.translation.config import DecodeConfig
from lightning_modules.translation.search import search
from lightning_modules.translation.translator import decoder_outputs

WORDS = (4, 5, 6)
SOURCES = [[4, 5], [], [6, 6, 6, 5, 4, 4, 5], [5], [4, 6, 5]]


def model_for(seed, **changes):
    shape = ModelConfig(layers=1, d_model=8, d_ff=8, heads=2, tie_embeddings=False, **changes)
    model = build_model(shape, END + 1 + len(WORDS), seed).eval()
    model.output_weight.data *= 2
    return model


@torch.no_grad()
def log_probabilities(model, source, output):
    batch = make_batch([source], [output])
    return (decoder_outputs(model, batch) @ model.output_weight.T).log_softmax(-1), batch.labels


def brute_force(model, source, config):
    def score(output):
        table, labels = log_probabilities(model, source, output)
        return table.gather(1, labels[:, None]).sum() / ((5 + len(labels)) / 6) ** config.alpha

    lengths = range(len(source) + config.extra_length + 1)
    return max((list(x) for n in lengths for x in itertools.product(WORDS, repeat=n)), key=score)


@pytest.mark.parametrize("alpha", [0, 0.6, 4])
def test_a_wide_beam_equals_brute_force(alpha):
    config, lengths = DecodeConfig(beam=200, alpha=alpha, extra_length=2), set()
    for seed in range(6):
        model, sources = model_for(seed), [[4, 5], [], [6]]
        expected = [brute_force(model, source, config) for source in sources]
        assert search(model, sources, config) == expected
        lengths |= set(map(len, expected))
    assert len(lengths) > 1


@pytest.mark.parametrize("seed", range(4))
def test_a_beam_of_one_is_greedy(seed):
    model = model_for(seed)

    def greedy(source):
        output = []
        while len(output) < len(source) + 5:
            piece = END + int(log_probabilities(model, source, output)[0][-1, END:].argmax())
            if piece == END:
                break
            output.append(piece)
        return output

    assert search(model, SOURCES, DecodeConfig(beam=1, extra_length=5)) == list(
        map(greedy, SOURCES)
    )


@pytest.mark.parametrize("architecture", ["transformer", "lstm", "conv"])
@pytest.mark.parametrize("seed", range(3))
def test_neither_batch_nor_cache_nor_kernels_change_the_output(architecture, seed, monkeypatch):
    model, config = (
        model_for(seed, architecture=architecture),
        DecodeConfig(beam=3, alpha=3, extra_length=6),
    )
    together = search(model, SOURCES, config)
    assert [search(model, [source], config)[0] for source in SOURCES] == together

    class Uncached(Architecture):
        encode, decode = model.encode, model.decode

    uncached = Uncached(ModelConfig(d_model=8, tie_embeddings=False), 7)
    uncached.embeddings = model.embeddings
    assert search(uncached, SOURCES, config) == together
    assert search(model.double(), SOURCES, config) == together
