"""Short trials of a user's module. Each is its real fit, broken off: limits would change it."""

import contextlib
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import Any

import torch
from pytorch_lightning import LightningModule, Trainer

from ablations.records.digest import digest
from ablations.records.plan import Setup
from ablations.tasks.abilities import Estimate, Finding
from ablations.tasks.benchmarks import benchmarks_in
from ablations.tasks.lightning.devices import gpu_memory
from ablations.tasks.lightning.packages import lightning
from ablations.tasks.module.logged_scores import (
    Logged,
    ModuleReport,
    benchmark_loop,
    find,
    never_logged,
)
from ablations.tasks.module.source_text import source_text
from ablations.tasks.module.training import ModuleTraining, torch_left_as_found
from lightning_modules.errors import describe_exception

_BATCHES = 2
_REHEARSAL_SECONDS = 10
_PROBE_SECONDS = 2
_steps_per_batch_of: dict[str, float] = {}
"""By training identity. The baseline is tried once, however many variants meet it."""


class _Enough(BaseException):
    """Unlike `should_stop`, it runs no end-of-epoch hook on a fraction of an epoch."""


@contextlib.contextmanager
def _out_of_the_way(setup: Setup) -> Iterator[str]:
    """Standard output is for results. Yields a folder for whatever the module's callbacks save."""
    with (
        contextlib.redirect_stdout(sys.stderr),
        warnings.catch_warnings(action="ignore"),
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        torch_left_as_found(setup),
    ):
        yield scratch


def _fit_until(
    training: ModuleTraining, scratch: str, enough: Callable[[Trainer], bool], **hooks: Any
) -> tuple[Trainer, bool]:
    """Asks after each training batch. Also returns whether the fit came to its own end."""

    def ask(trainer: Trainer, *_: Any) -> None:
        if enough(trainer):
            raise _Enough

    watching = lightning(training.package, "callbacks").LambdaCallback
    trainer = training.trainer(scratch, watching(on_train_batch_end=ask, **hooks))
    try:
        trainer.fit(training.module, datamodule=training.datamodule)
    except _Enough:
        return trainer, False
    return trainer, True


def _absent(setup: Setup, logged: Logged, split: str) -> list[str]:
    needed = list(setup.goals)
    if benchmarks_in(setup.config):  # which may be alone in having a metric
        needed = needed[:1] if setup.config["train.keep"] == "best" else []
    return [name for name in needed if find(name, logged, split)[0] is None]


def _check_benchmarks(setup: Setup, scored: dict[str, Logged]) -> Finding:
    """Not fatal: a name that is corrected in the study trains nothing."""
    report = ModuleReport(scored)
    for name in benchmarks_in(setup.config):
        if name not in benchmark_loop(scored, name).get("columns", {}) and all(
            report.score(metric, name)[0] is None for metric in setup.goals
        ):
            return Finding("metrics", str(report.lacks(next(iter(setup.goals)), name)), False)
    return Finding("metrics")


def _seen(training: ModuleTraining, trainer: Trainer) -> Logged:
    latest = training.validations.latest or Logged(values={}, examples={})
    values = {name: float(x) for name, x in trainer.callback_metrics.items()} | latest["values"]
    return Logged(values=values, examples=latest["examples"])


def _is_in_the_source(name: str, setup: Setup) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", source_text(setup) or ""))


def _rehearse(setup: Setup, scratch: str, glimpsed: Logged | None, problem: str) -> Finding:
    """What went wrong after two batches may go right in the real order of things."""
    names = list(glimpsed["values"]) if glimpsed else []
    for name in _absent(setup, glimpsed, "valid") if glimpsed else ():
        if get_close_matches(name, names, cutoff=0.9) and not _is_in_the_source(name, setup):
            return Finding("metrics", str(never_logged(name, names)))  # a slip of the pen
    training, deadline = ModuleTraining(setup, 0), time.monotonic() + _REHEARSAL_SECONDS

    def enough(trainer: Trainer) -> bool:
        is_late = time.monotonic() > deadline
        return is_late or not _absent(setup, _seen(training, trainer), "valid")

    trainer, ended = _fit_until(training, scratch, enough)
    logged = _seen(training, trainer)
    if ended and _absent(setup, logged, "valid"):
        logged["values"] |= training.score(trainer, "valid", None)["values"]
    if not (absent := _absent(setup, logged, "valid")):
        return Finding("metrics")
    if not ended and glimpsed is None:
        return Finding("metrics", f"after {_BATCHES} batches, validation gave {problem}", False)
    names = list(dict.fromkeys([*names, *logged["values"]]))
    is_certain = ended or not _is_in_the_source(absent[0], setup)
    return Finding("metrics", str(never_logged(absent[0], names)), is_certain)


def _check_metrics(
    training: ModuleTraining, trainer: Trainer, setup: Setup, scratch: str
) -> Finding:
    trainer.limit_val_batches = trainer.limit_test_batches = 1
    try:
        glimpsed = training.score(trainer, "valid", None)
    except Exception as error:
        return _rehearse(setup, scratch, None, describe_exception(error))
    if (
        _absent(setup, glimpsed, "valid")
        and (found := _rehearse(setup, scratch, glimpsed, "")).problem
    ):
        return found
    if "test" not in setup.splits:
        return _check_benchmarks(setup, {"valid": glimpsed})
    try:
        tested = training.score(trainer, "test", None)
    except Exception as error:
        return Finding("metrics", f"testing on one batch gave {describe_exception(error)}", False)
    if untested := _absent(setup, tested, "test"):
        return Finding("metrics", f"testing logs nothing like '{untested[0]}'", False)
    return _check_benchmarks(setup, {"valid": glimpsed, "test": tested})


def _has_two_batches(trainer: Trainer) -> bool:
    return trainer.fit_loop.total_batch_idx + 1 >= _BATCHES


def _steps_per_batch(setup: Setup) -> float:
    if (key := digest(setup.training_identity)) not in _steps_per_batch_of:
        with _out_of_the_way(setup) as scratch:
            _note_steps(setup, _fit_until(ModuleTraining(setup, 0), scratch, _has_two_batches)[0])
    return _steps_per_batch_of[key]


def _note_steps(setup: Setup, trainer: Trainer) -> None:
    batches = max(1, trainer.fit_loop.epoch_loop.batch_progress.total.ready)
    _steps_per_batch_of[digest(setup.training_identity)] = trainer.global_step / batches


def check_budget(setup: Setup, baseline: Setup) -> Finding:
    """Lightning counts each optimizer's steps, so one more optimizer would mean less training."""
    steps = setup.config["train.steps"]
    if not steps or steps != baseline.config["train.steps"]:
        return Finding("budget")
    try:
        own, other = (max(1.0, _steps_per_batch(x)) for x in (setup, baseline))
    except Exception:  # its own check says why
        return Finding("budget")
    problem = (
        f"its optimizers take {own:g} steps a batch and the baseline's {other:g}, and train.steps "
        "counts them all, so the two would not train equally long. Set train.epochs instead, or "
        f"give this variant train.steps: {round(steps * own / other)}"
    )
    return Finding("budget", problem if own != other else None)


def check_setup(setup: Setup) -> list[Finding]:
    """Trains on two batches and evaluates on one."""
    reached: set[str] = set()

    def note_gradients(_: Trainer, module: LightningModule) -> None:
        reached.update(name for name, x in module.named_parameters() if x.grad is not None)

    findings, check = [], "trains"
    try:
        with _out_of_the_way(setup) as scratch:
            training = ModuleTraining(setup, 0)
            trainer, _ = _fit_until(
                training, scratch, _has_two_batches, on_after_backward=note_gradients
            )
            _note_steps(setup, trainer)
            findings.append(Finding(check))
            check = "metrics"
            findings.append(_check_metrics(training, trainer, setup, scratch))
    except Exception as error:
        problem = describe_exception(error)
        # A cluster's login node has no GPU.
        wants_a_gpu = any(x in problem.lower() for x in ("cuda", "gpu", "nvidia"))
        return [*findings, Finding(check, problem, torch.cuda.is_available() or not wants_a_gpu)]
    named = training.module.named_parameters()
    idle = [name for name, x in named if x.requires_grad and name not in reached]
    problem = f"no gradient reaches {', '.join(idle[:3])}" if idle else ""
    return [*findings, Finding("gradients", problem or None, False)]


def probe_setup(setup: Setup) -> Estimate:
    starts: list[float] = []
    took: list[float] = []

    def enough(trainer: Trainer) -> bool:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        took.append(time.perf_counter() - starts[-1])
        starts.append(time.perf_counter())
        return starts[-1] - starts[0] > _PROBE_SECONDS

    def restart(*_: Any) -> None:
        starts.append(time.perf_counter())

    with _out_of_the_way(setup) as scratch:
        training = ModuleTraining(setup, seed=0)
        trainer, ended = _fit_until(
            training, scratch, enough, on_train_start=restart, on_validation_end=restart
        )
        in_epoch = trainer.num_training_batches
        budget: list[float] = [len(took)] * ended
        if (trainer.max_epochs or -1) > 0:
            budget.append(in_epoch * (trainer.max_epochs or 0))
        if trainer.max_steps > 0:
            budget.append(trainer.max_steps * len(took) / max(1, trainer.global_step))
        batches = min([x for x in budget if x < float("inf")], default=len(took))
        started = time.perf_counter()
        with contextlib.suppress(Exception):  # it may need a whole epoch's training first
            training.score(trainer, "valid", None)
        per_split = time.perf_counter() - started
    per_batch = sum(took[1:]) / max(1, len(took) - 1)  # the first pays for allocations
    return Estimate(
        batches * per_batch + max(1.0, batches / in_epoch) * per_split,
        per_split * ("test" in setup.splits),
        training.size().parameters or 0,
        gpu_memory(),
    )
