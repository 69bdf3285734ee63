"""What the trainings of our own models share, on the side that needs torch."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import torch

from ablations.tasks.contract import DIFFERS, Config, Finding
from ablations.tasks.lightning.our_settings import fingerprints
from lightning_modules.errors import describe_exception
from lightning_modules.plugins import load_plugins
from lightning_modules.training.checks import Result
from lightning_modules.training.config import TrainConfig
from lightning_modules.training.learner import Learner


def trainer_options(train: TrainConfig, device: str) -> dict[str, Any]:
    native = device != "cpu" and torch.cuda.is_bf16_supported(including_emulation=False)
    mixed = train.precision == "bf16" or (train.precision == "auto" and native)
    return {"max_steps": train.steps, "precision": "bf16-mixed" if mixed else "32-true"}


def last_update(learner: Learner[Any, Any]) -> dict[str, float]:
    return {
        "lr": learner.recipe.rate_at(learner.global_step),
        "gradient_norm": learner.gradient_norm(),
    }


def findings(
    config: Config,
    base: Config | None,
    check: Callable[[Config], Iterable[Result]],
    computes_the_same: Callable[[Config, Config], bool],
) -> list[Finding]:
    try:
        load_plugins(fingerprints(config))
    except Exception as error:
        return [Finding("imports", describe_exception(error))]
    found = [Finding(*result) for result in check(config)]
    if base is not None and not any(finding.problem and finding.fatal for finding in found):
        changed = {key for key in config | base if config.get(key) != base.get(key)}
        # An option may be the optimizer's, or act only later in training.
        visible = all(x.startswith("model.") and ".options." not in x for x in changed)
        same = False
        if visible:
            with contextlib.suppress(Exception):  # a broken base fails its own check
                load_plugins(fingerprints(base))
                same = computes_the_same(config, base)
        problem = "it computes exactly what the base does" if same else None
        found.append(Finding(DIFFERS, problem, fatal=False))
    return found
