"""Whole trainings against a plain loop with PyTorch's own optimizers and schedulers."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch.optim import lr_scheduler
from torch.optim.optimizer import register_optimizer_step_pre_hook

from ablations.tasks.lightning.trainers import quiet_trainer
from lightning_modules.errors import SettingError
from lightning_modules.language_model.batches import Windows
from lightning_modules.language_model.config import LanguageModelConfig
from lightning_modules.language_model.module import LanguageModel
from lightning_modules.training.config import TrainConfig
from lightning_modules.training.optimizers import build_optimizer
from lightning_modules.training.steps import StepData
from lightning_modules.training.stream import StepStream
from tests.support import HAS_MUON

SHAPE = {"layers": 1, "d_model": 8, "d_ff": 12, "heads": 2, "dropout": 0, "context": 6}
RECIPE = {"steps": 4, "warmup": 2, "lr": 0.02, "schedule": "constant", "label_smoothing": 0}
ADAM = {"betas": (0.8, 0.9), "eps": 1e-3, "weight_decay": 0.5}
TEXT = torch.randint(20, (4, 3, 7), generator=torch.Generator().manual_seed(0))


def learner(options={}, **train):  # noqa: B006
    config = LanguageModelConfig(model=SHAPE | {"options": options}, train=RECIPE | train)
    return LanguageModel(config, 20, seed=0)


def groups(parameters):
    return [
        {"params": [x for x in parameters if x.ndim == 2]},
        {"params": [x for x in parameters if x.ndim == 1], "weight_decay": 0},
    ]


def muon(model):
    matrices = [x.weight for x in model.modules() if isinstance(x, torch.nn.Linear)]
    rest = [model.embedding.weight, *(x for x in model.parameters() if x.ndim == 1)]
    return [
        torch.optim.Muon(matrices, weight_decay=0.5, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(groups(rest), **ADAM),
    ]


def plain(optimizer, **settings):
    return lambda model: [optimizer(groups(list(model.parameters())), **settings)]


@pytest.mark.parametrize(
    ("train", "reference"),
    [
        (ADAM, plain(torch.optim.Adam, **ADAM)),
        (ADAM | {"optimizer": "adamw", "clip_norm": 0.1}, plain(torch.optim.AdamW, **ADAM)),
        pytest.param(
            ADAM | {"optimizer": "muon"},
            muon,
            marks=pytest.mark.skipif(not HAS_MUON, reason="an older torch"),
        ),
        (
            {"optimizer": "torch.optim:SGD", "weight_decay": 0.5, "options": {"momentum": 0.7}},
            plain(torch.optim.SGD, weight_decay=0.5, momentum=0.7),
        ),
    ],
    ids=["adam", "adamw", "muon", "plug-in"],
)
def test_a_training_ends_where_a_plain_loop_does(train, reference):
    ours = learner(**train)
    model, start = copy.deepcopy(ours.model), copy.deepcopy(ours.model.state_dict())
    stream = StepStream(lambda step, *_: StepData([Windows.of(TEXT[step % 4].numpy())], 18, 0))
    quiet_trainer("cpu", max_steps=4).fit(ours, datamodule=stream)
    optimizers = reference(model)
    for text, rate in zip(TEXT, (0.01, 0.02, 0.02, 0.02), strict=True):
        model.zero_grad()
        F.cross_entropy((model(text[:, :-1]) @ model.output_weight.T).mT, text[:, 1:]).backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), train.get("clip_norm", 1e9))
        for optimizer in optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
    # Muon works in bfloat16, where a last digit of the gradient can show.
    limit = 1e-3 if reference is muon else 1e-5
    torch.testing.assert_close(ours.model.state_dict(), model.state_dict(), atol=limit, rtol=0)
    assert max((x - start[name]).abs().max() for name, x in model.state_dict().items()) > 0.02
    assert ours.gradient_norm() == pytest.approx(float(norm), rel=0.01)


def test_the_schedules_follow_pytorchs_or_their_formula():
    def rates(schedule):
        train = TrainConfig(steps=20, warmup=4, lr=2, schedule=schedule).resolved(8)
        found = [train.learning_rate_at(step) for step in range(1, 21)]
        assert found[:4] == [0.5, 1, 1.5, 2]
        return found[4:]

    optimizer, cosine = torch.optim.SGD([torch.zeros(1)], lr=2), []
    scheduler = lr_scheduler.CosineAnnealingLR(optimizer, T_max=17)
    for _ in range(16):
        optimizer.step()
        scheduler.step()
        cosine += scheduler.get_last_lr()
    assert rates("cosine") == pytest.approx(cosine)
    assert rates("constant") == [2] * 16
    assert rates("wsd") == pytest.approx([2] * 12 + [1.6, 1.2, 0.8, 0.4])


def test_muon_says_which_torch_it_needs(monkeypatch):
    monkeypatch.delattr(torch.optim, "Muon", raising=False)
    with pytest.raises(SettingError, match=r"needs torch 2\.9"):
        learner(optimizer="muon").configure_optimizers()


def test_a_key_that_a_plugin_would_ignore_is_refused():
    model, train = learner().model, TrainConfig(optimizer="torch.optim:SGD", lr=0.1)
    with pytest.raises(SettingError, match=r"train\.betas would have no effect"):
        build_optimizer(model, train.model_copy(update={"betas": (0.5, 0.5)}), {})
    with pytest.raises(SettingError, match=r"is train\.lr, not model\.options\.lr"):
        build_optimizer(model, train, {"lr": 1})


def test_under_bf16_the_optimizer_and_the_clipping_still_compute_in_float32(monkeypatch):
    products = []

    def note(*_, **__):
        products.append((torch.ones(2, 2) @ torch.ones(2, 2)).dtype)

    ours = learner(clip_norm=0.1)
    ours.model.register_forward_hook(note)
    monkeypatch.setattr("lightning_modules.training.learner.clip_grad_norm_", note)
    stream = StepStream(lambda step, *_: StepData([Windows.of(TEXT[0].numpy())], 18, 0))
    with register_optimizer_step_pre_hook(note):
        quiet_trainer("cpu", max_steps=1, precision="bf16-mixed").fit(ours, datamodule=stream)
    assert products == [torch.bfloat16, torch.float32, torch.float32]
