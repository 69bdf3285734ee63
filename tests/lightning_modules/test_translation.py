import numpy as np
import pytest
import torch
import torch.nn.functional as F
from pytorch_lightning.callbacks import LambdaCallback

from ablations.tasks.lightning.trainers import quiet_trainer
from lightning_modules.data.config import DataConfig
from lightning_modules.data.corpus import prepare_corpus
from lightning_modules.training.config import TrainConfig
from lightning_modules.translation.batches import make_batch
from lightning_modules.translation.config import DecodeConfig, TranslatorConfig
from lightning_modules.translation.datamodule import TranslationData
from lightning_modules.translation.encoded import encode_corpus
from lightning_modules.translation.evaluation import evaluate
from lightning_modules.translation.translator import Translator, decoder_outputs
from tests.support import write_small_corpus

LONG = " ".join(["the old dog"] * 60)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = write_small_corpus(tmp_path_factory.mktemp("data") / "corpus")
    (folder / "valid.en").write_text(f"the dog sees the cat.\n\n{LONG}\nthe 猫 ?\n")
    (folder / "valid.de").write_text("lo kano lam mira vidit.\nlo\n\n猫  Ä ?\n")
    corpus = prepare_corpus(
        DataConfig(path=str(folder), languages="en-de"), folder.parent / "cache"
    )
    return corpus, encode_corpus(corpus, 330, folder.parent / "pieces")


def fitted(corpus, callbacks=(), **train):
    config = TranslatorConfig(
        data={"max_length": 40},
        model={
            "layers": 1,
            "d_model": 16,
            "d_ff": 16,
            "dropout": 0,
            "positions": "learned",
            "max_positions": 8,
        },
        train={"steps": 6, "warmup": 2, "batch_tokens": 200, "lr": 0.01} | train,
    )
    module, data = (
        Translator(config, len(corpus[1].tokenizer), 1),
        TranslationData(*corpus, config, 1),
    )
    quiet_trainer("cpu", max_steps=config.train.steps, callbacks=list(callbacks)).fit(
        module, datamodule=data
    )
    return module, data


def test_the_rate_is_the_papers():
    base = TrainConfig().resolved(512)
    assert base.learning_rate_at(1) == pytest.approx(1.747e-7, rel=1e-3)
    assert base.learning_rate_at(4000) == pytest.approx(6.988e-4, rel=1e-3)
    for step in (2, 3999, 4001, 100_000):
        assert base.learning_rate_at(step) == pytest.approx(
            512**-0.5 * min(step**-0.5, step * 4000**-1.5)
        )


def test_the_linear_schedule_wastes_no_step():
    train = TrainConfig(steps=5, warmup=2, lr=1.0, schedule="linear").resolved(8)
    assert [train.learning_rate_at(step) for step in range(1, 6)] == [0.5, 1, 0.75, 0.5, 0.25]


@pytest.mark.parametrize("micro_batch_tokens", [4096, 50])
def test_training_equals_a_plain_loop_with_or_without_accumulation(corpus, micro_batch_tokens):
    losses = []
    keep = LambdaCallback(
        on_train_batch_end=lambda _, __, out, *___: losses.append(out["loss"].item())
    )
    module, data = fitted(corpus, [keep], micro_batch_tokens=micro_batch_tokens)
    assert (len(data.steps.at(0).batches) > 1) == (micro_batch_tokens == 50)

    model = Translator(module.config, len(corpus[1].tokenizer), 1).model.double()
    optimizer, expected = torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), eps=1e-9), []
    for step in range(1, 7):
        batches = data.steps.at(step - 1).batches
        logits = torch.cat([decoder_outputs(model, x) for x in batches]) @ model.output_weight.T
        loss = F.cross_entropy(logits, torch.cat([x.labels for x in batches]), label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        optimizer.param_groups[0]["lr"] = 0.01 * min(step / 2, (2 / step) ** 0.5)
        optimizer.step()
        expected.append(loss.item())
    assert losses == pytest.approx(expected, rel=1e-4)


def test_averaging_counts_tied_weights_once(corpus):
    states = []

    def keep(trainer, module, *_):
        states.append({name: x.clone() for name, x in module.model.state_dict().items()})

    module, _ = fitted(
        corpus, [LambdaCallback(on_train_batch_end=keep)], average_last=3, average_every=2
    )
    expected = {
        name: (states[1][name] + states[3][name] + states[5][name]) / 3 for name in states[0]
    }
    model = module.model
    model.load_state_dict(module.averaged_weights())
    torch.testing.assert_close(dict(model.state_dict()), expected)
    torch.testing.assert_close(model.output_weight, expected["embeddings.source.weight"])
    torch.testing.assert_close(model.embed_target(torch.tensor(9)), 4 * model.output_weight[9])


def test_perplexity_is_unsmoothed_weighted_by_tokens_and_of_every_sentence(corpus):
    module, data = fitted(corpus)
    model, tokenizer = module.model, corpus[1].tokenizer
    scores = evaluate(model, data, "valid", DecodeConfig(extra_length=2))
    losses = []
    for pair in corpus[0].pairs("valid"):
        batch = make_batch(*([ids] for ids in tokenizer.encode(pair)))
        logits = decoder_outputs(model, batch) @ model.output_weight.T
        losses += F.cross_entropy(logits, batch.labels, reduction="none").tolist()
    assert scores.metrics["perplexity"] == pytest.approx(np.exp(np.mean(losses)), rel=1e-5)
    assert len(scores.outputs) == 4
    assert {len(counts) for counts in scores.counts.values()} == {4}
    assert scores.counts["source_words"].ravel().tolist() == [5, 0, 180, 3]
