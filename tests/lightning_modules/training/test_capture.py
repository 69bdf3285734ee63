"""Replayed updates against plain ones: emulated on a CPU, and on a GPU if there is one."""

import random

import numpy as np
import pytest
import torch
from pytorch_lightning.callbacks import LambdaCallback

from ablations.tasks.lightning.trainers import quiet_trainer
from lightning_modules.language_model.batches import Windows
from lightning_modules.language_model.config import LanguageModelConfig
from lightning_modules.language_model.module import LanguageModel
from lightning_modules.models.config import BUILT_IN
from lightning_modules.training.cuda_graphs.capture import capturing
from lightning_modules.training.cuda_graphs.streams import own_stream
from lightning_modules.training.steps import StepData
from lightning_modules.training.stream import StepStream
from lightning_modules.translation.batches import make_batch
from lightning_modules.translation.config import TranslatorConfig
from lightning_modules.translation.translator import Translator
from tests.lightning_modules.training.emulated_graphs import emulated
from tests.support import NEWEST_OPTIMIZER

SHAPE = {"layers": 1, "d_model": 16, "d_ff": 12, "heads": 2, "dropout": 0}
# With a tiny ε, Adam would blow the rounding of a zero gradient up to a whole step.
RECIPE = {"steps": 5, "warmup": 3, "lr": 0.02, "batch_tokens": 90, "eps": 1e-3, "average_last": 2}
PARTS = [
    *({key: name} for key, names in BUILT_IN.items() for name in names),
    {"kv_heads": 1, "qk_norm": True, "bias": False, "norm": "pre"},
]
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def sentences(step, *_):
    """Two passes an update. Shapes come back with other contents, and new ones come late."""
    draw = random.Random(step)

    def batch(count, longest):
        lengths = [draw.randint(0, longest) for _ in range(2 * count - 1)]
        lines = [draw.choices(range(4, 20), k=length) for length in (longest, *lengths)]
        return make_batch(lines[:count], lines[count:])

    batches = [batch(5, 6 - step % 3), batch(2, 19 if step == 3 else 9)]
    return StepData(batches, sum(len(x.labels) for x in batches), step)


def windows(step, *_):
    return StepData([Windows.of(np.random.default_rng(step).integers(20, size=(3, 7)))], 18, step)


def translator(model={}, **train):  # noqa: B006
    return Translator(TranslatorConfig(model=SHAPE | model, train=RECIPE | train), 20, seed=0)


def fit(module, device, captured, updates=sentences, precision="32-true"):
    """The losses, and the warnings. Doubles keep a CPU off our kernels, as a GPU is."""
    losses, warnings = [], []
    keep = LambdaCallback(on_train_batch_end=lambda _, __, out, *___: losses.append(out["loss"]))
    precision = "64-true" if device == "cpu" else precision
    trainer = quiet_trainer(device, max_steps=5, precision=precision, callbacks=[keep])
    if captured:
        graphs = emulated() if device == "cpu" else own_stream()
        with graphs as own, capturing(module, own, warnings.append):
            trainer.fit(module, datamodule=StepStream(updates))
    else:
        trainer.fit(module, datamodule=StepStream(updates))
    return [float(x) for x in losses], warnings


def assert_same_training(build, device, updates=sentences, limit=1e-6):
    plain, replayed = build(), build()
    expected, _ = fit(plain, device, False, updates)
    losses, warnings = fit(replayed, device, True, updates)
    limit = limit if device == "cpu" else 2e-3
    assert losses == pytest.approx(expected, abs=limit) and len(set(losses)) == 5
    torch.testing.assert_close(
        replayed.averaged_weights(), plain.averaged_weights(), atol=limit, rtol=0
    )
    assert replayed.gradient_norm() == pytest.approx(plain.gradient_norm(), rel=100 * limit)
    return warnings


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("part", PARTS, ids=str)
def test_every_built_in_part_replays_as_it_trains_and_reads_nothing_back(part, device):
    assert assert_same_training(lambda: translator(part), device) == []


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "train",
    [
        {"optimizer": "adamw", "weight_decay": 0.5, "clip_norm": 0.1},
        {"optimizer": NEWEST_OPTIMIZER},
        {"optimizer": "torch.optim:SGD", "eps": 1e-9},
    ],
    ids=str,
)
def test_so_does_a_language_model_under_each_optimizer(train, device):
    config = LanguageModelConfig(model=SHAPE | {"context": 6}, train=RECIPE | train)
    assert assert_same_training(lambda: LanguageModel(config, 20, 0), device, windows, 1e-3) == []


@pytest.mark.parametrize("device", DEVICES)
def test_replayed_dropout_follows_the_updates_seed_alone(device):
    def losses(*seeds):
        def same_batch(step, *_):
            return StepData(sentences(0).batches, 1, seeds[step % 5])

        return fit(translator({"dropout": 0.5}, lr=1e-30), device, True, same_batch)[0]

    first, second, again, *_ = losses(7, 8, 7, 9, 9)
    assert first == pytest.approx(again, rel=1e-6) and first != pytest.approx(second, rel=1e-4)


@pytest.mark.parametrize("part", PARTS, ids=str)
def test_padding_changes_neither_loss_nor_gradients(part):
    module = translator(part).double()
    for batch in sentences(3).batches:
        padded = batch.padded(90)
        assert padded.source.numel() > batch.source.numel()
        losses = [module.summed_loss(x) for x in (batch, padded)]
        gradients = [
            torch.autograd.grad(x, [*module.parameters()], allow_unused=True) for x in losses
        ]
        torch.testing.assert_close(*losses)
        torch.testing.assert_close(*gradients)


@pytest.mark.gpu
@pytest.mark.parametrize("part", PARTS, ids=str)
def test_in_bf16_with_our_kernels_every_part_replays_near_its_exact_gradients(part):
    def same_batches(*_):
        return sentences(3)

    exact, mixed = translator(part, lr=1e-30), translator(part, lr=1e-30)
    expected, _ = fit(exact, "cpu", False, same_batches)
    losses, warnings = fit(mixed, "cuda", True, same_batches, "bf16-mixed")
    assert losses == pytest.approx(expected, rel=0.01) and not warnings
    ours, theirs = (
        torch.cat([x.grad.flatten() for x in module.parameters() if x.grad is not None])
        for module in (mixed, exact)
    )
    assert (ours - theirs).norm() < 0.1 * theirs.norm()


def test_hundreds_of_shapes_become_a_few():
    batches = [
        make_batch([[4] * read] * count, [[4] * written] * count)
        for written in range(4, 45)
        for read in range(written - 4, written + 5, 2)
        for count in range(1024 // (written + 1) - 1, 1024 // (written + 1) + 1)
    ]
    assert len({(x.source.shape, x.target.shape) for x in batches}) > 400
    assert len({tuple(y.shape for y in x.padded(1024)) for x in batches}) < 15


def reads(module, x):
    return x if x.sum() > -1e9 else -x


def counts(module, x):
    module.calls = getattr(module, "calls", 0) + 1
    return x * (1 + module.calls / 10)


def tracks(module, x):
    module.seen += 1
    return x / module.seen.clone()


def draws(module, x):
    return x + 0 * random.random()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("hook", "cause"),
    [(reads, "Error"), (counts, "calls"), (tracks, "seen"), (draws, "random numbers on the host")],
)
def test_a_part_that_a_graph_would_freeze_trains_plainly_with_a_note(hook, cause, device):
    def build():
        module = translator({"norm": "pre"})
        module.model.decoder_norm.register_buffer("seen", torch.zeros(()))
        module.model.decoder_norm.register_forward_hook(lambda part, _, x: hook(part, x))
        return module

    [warning] = assert_same_training(build, device)
    assert cause in warning
