import numpy as np
import pytest
import torch

from lightning_modules.language_model.batches import WindowSteps, shuffled
from lightning_modules.language_model.config import DecoderConfig
from lightning_modules.language_model.model import build_decoder
from lightning_modules.language_model.sampling import sample
from lightning_modules.language_model.tokens import Stream
from lightning_modules.training.config import TrainConfig


def counting(tmp_path, tokens):
    np.arange(tokens + 1, dtype=np.int32).tofile(tmp_path / "ids")
    return {Stream(tmp_path / "ids", tokens): 1}


def labels(update):
    return [label for batch in update.batches for label in batch.labels.tolist()]


@pytest.mark.parametrize("count", [1, 2, 5, 64, 333])
def test_the_order_is_a_permutation(count):
    assert sorted(shuffled(n, count, seed=3) for n in range(count)) == list(range(count))


def test_an_epoch_predicts_each_token_at_most_once_and_nearly_all(tmp_path):
    stream, train = counting(tmp_path, 407), TrainConfig(batch_tokens=43, micro_batch_tokens=20)
    updates = WindowSteps(stream, 8, train, seed=1)
    first, second = ([x for n in range(10) for x in labels(updates.at(at + n))] for at in (0, 10))
    assert len(set(first)) == len(set(second)) == 400 and first not in (second, sorted(first))
    update = updates.at(3)
    assert update.tokens == 40 and [len(x.inputs) for x in update.batches] == [2, 2, 1]
    assert all((x.inputs.flatten() + 1).equal(x.labels) for x in update.batches)
    assert labels(WindowSteps(stream, 8, train, seed=2).at(3)) != labels(update)
    shares = [updates.at(3, rank, 2) for rank in (0, 1)]
    assert sorted(labels(shares[0]) + labels(shares[1])) == sorted(labels(update))
    assert len(shares[0].batches) == len(shares[1].batches)


def test_a_text_of_one_window_is_enough(tmp_path):
    updates = WindowSteps(counting(tmp_path, 8), 8, TrainConfig(batch_tokens=16), seed=1)
    assert labels(updates.at(5)) == [*range(1, 9)] * 2


def test_samples_follow_the_models_own_distribution():
    shape = DecoderConfig(layers=1, d_model=8, d_ff=8, heads=2, tie_embeddings=False)
    model = build_decoder(shape, 5, seed=0).eval()

    def logits(ids):
        return (model.output_weight @ model(torch.tensor([ids]))[0, -1]).detach()

    ids = [1, 2]
    for _ in range(6):
        ids.append(int(logits(ids).argmax()))
    assert sample(model, [1, 2], 20, context=8, temperature=0, seed=0)[:6] == ids[2:]
    drawn = [sample(model, [1, 2], 1, 8, 2.0, seed)[0] for seed in range(500)]
    expected = (logits([1, 2]) / 2).softmax(0).tolist()
    assert (np.bincount(drawn, minlength=5) / 500).tolist() == pytest.approx(expected, abs=0.06)
