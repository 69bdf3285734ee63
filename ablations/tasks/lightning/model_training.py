"""What the trainings of our own models share, on the side that needs torch."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import torch
from torch import Tensor

from ablations.records.plan import Setup
from ablations.tasks.abilities import DIFFERS, Finding
from ablations.tasks.contract import Config
from ablations.tasks.lightning.devices import best_device
from ablations.tasks.lightning.model_settings import fingerprints
from ablations.tasks.lightning.trainers import Training, time_steps
from lightning_modules.errors import describe_exception
from lightning_modules.kernels import bf16
from lightning_modules.plugins import load_plugins
from lightning_modules.training.checks import Result
from lightning_modules.training.config import TrainConfig
from lightning_modules.training.costs import activation_bytes
from lightning_modules.training.learner import Learner

T = TypeVar("T", bound=Training)


def prepare_device(warm_up_kernels: Callable[[], None]) -> str:
    """The best one, made ready."""
    device = best_device()
    if device == "cpu":
        warm_up_kernels()
    else:  # cuDNN plans its attention anew for each shape, and a run has hundreds
        torch.backends.cuda.enable_cudnn_sdp(False)
    return device


def _is_mixed(train: TrainConfig, device: str) -> bool:
    native = device != "cpu" and torch.cuda.is_bf16_supported(including_emulation=False)
    return train.precision == "bf16" or (train.precision == "auto" and native)


def training_costs(
    learner: Learner[Any, Any], device: str, seconds: float, forward: Callable[[], Tensor]
) -> dict[str, float]:
    model = learner.model.to(device)  # Lightning has moved it to the CPU
    with torch.autocast(device, torch.bfloat16, enabled=_is_mixed(learner.recipe, device)):
        kept = activation_bytes(model, forward)
    return {"tokens_per_second": learner.tokens_seen / seconds, "activation_mb": kept / 1e6}


def probed_tokens(train: TrainConfig) -> int:
    return min(train.batch_tokens, 2048 if best_device() == "cpu" else 8 * train.micro_batch_tokens)


def time_probe_steps(
    setup: Setup, tokens: int, build: Callable[[Setup], T]
) -> tuple[T, float, float]:
    """A training with so many tokens a step, its seconds for one, and what bf16 would gain."""

    def built(changes: Config) -> T:
        config = setup.config | {"train.batch_tokens": tokens} | changes
        return build(setup.model_copy(update={"config": config}))

    training = built({})
    seconds = time_steps(training)[0]
    is_open = setup.config["train.precision"] == "auto" and training.device == "cpu"
    if not (is_open and bf16.is_native()):
        return training, seconds, 1.0
    # Timed, since processors that all have the instructions differ widely.
    mixed = time_steps(built({"train.precision": "bf16"}))[0]
    return training, seconds, seconds / (mixed or seconds or 1)


def trainer_options(train: TrainConfig, device: str) -> dict[str, Any]:
    precision = "bf16-mixed" if _is_mixed(train, device) else "32-true"
    return {"max_steps": train.steps, "precision": precision}


def last_step_statistics(learner: Learner[Any, Any]) -> dict[str, float]:
    return {
        "lr": learner.recipe.learning_rate_at(learner.global_step),
        "gradient_norm": learner.gradient_norm(),
    }


def findings(
    config: Config,
    baseline: Config | None,
    check: Callable[[Config], Iterable[Result]],
    computes_the_same: Callable[[Config, Config], bool],
) -> list[Finding]:
    try:
        load_plugins(fingerprints(config))
    except Exception as error:
        return [Finding("imports", describe_exception(error))]
    found = [Finding(*result) for result in check(config)]
    if baseline is not None and not any(finding.problem and finding.fatal for finding in found):
        changed = {key for key in config | baseline if config.get(key) != baseline.get(key)}
        # An option may be the optimizer's, or act only later in training.
        visible = all(x.startswith("model.") and ".options." not in x for x in changed)
        same = False
        if visible:
            with contextlib.suppress(Exception):  # a broken baseline fails its own check
                load_plugins(fingerprints(baseline))
                same = computes_the_same(config, baseline)
        problem = "it computes exactly what the baseline does" if same else None
        found.append(Finding(DIFFERS, problem, fatal=False))
    return found
