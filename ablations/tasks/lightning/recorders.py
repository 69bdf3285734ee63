"""The callbacks that keep a training's history and checkpoints, and end it early."""

import math
import random
import signal
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins import TorchCheckpointIO

from ablations.store.folders import Ending, Point, TrainingFolder
from ablations.tasks.contract import Work
from ablations.tasks.environment import joined
from ablations.tasks.host import Host
from ablations.tasks.lightning.plain_state import plain_state, restore_plain_state
from ablations.tasks.lightning.weights import save_tensors
from ablations.tasks.pruning import lags

_SECONDS_BETWEEN_CHECKPOINTS = 3
_WORK_PER_CHECKPOINT = 100
"""Saving takes at most a hundredth of the time."""
_MOST_WARM_UP_BATCHES = 30
"""A GPU loads kernels and allocates memory for each new shape, so one batch does not warm it."""
_OURS = "ablate's checkpoint"
"""In place of a path. A module's own checkpoints go where it says."""


class EndedEarly(Exception):
    def __init__(self, status: Ending, cause: str) -> None:
        super().__init__(cause)
        self.status: Ending = status


class Checkpoints(TorchCheckpointIO):
    """Lightning's own save is not always atomic, and hides a PermissionError."""

    def __init__(self, folder: TrainingFolder, loaded: dict[str, Any] | None, host: Host) -> None:
        self._folder, self._loaded, self._host = folder, loaded, host

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        if Path(path).name != _OURS:
            super().save_checkpoint(checkpoint, path)
            return
        # They may hold paths and other objects, which would not load weights-only.
        for key in ("hyper_parameters", "datamodule_hyper_parameters"):
            checkpoint.pop(key, None)
        newest, previous = self._folder.checkpoints
        if newest.exists():
            newest.replace(previous)
        save_tensors(newest, self._host.to_cpu(checkpoint))

    def load_checkpoint(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        if self._loaded is None:
            return super().load_checkpoint(*arguments, **options)
        loaded, self._loaded = self._loaded, None
        return loaded


class Recorder(Callback):
    def __init__(self, work: Work, folder: TrainingFolder, environment: dict[str, str]) -> None:
        self.environment = environment
        self.points: list[Point] = []
        self.training_seconds = self.other_seconds = 0.0
        self._folder, self._pruning, self._host = folder, work.run.pruning, work.host
        self._losses: list[torch.Tensor] = []
        self._clock = self._next_checkpoint = 0.0
        self._warm_up_batches, self._warm_up_seconds = 0, 0.0
        """In all, since a training warms up again whenever it is resumed."""
        self._batches = self._batches_since_start = 0
        self._seconds_at_start = 0.0

    @property
    def steady_seconds(self) -> float:
        """The training's, with the warm-up's batches at the pace of the others.

        Otherwise the variant that a worker happens to train first would look slower.
        """
        if (timed := self._batches - self._warm_up_batches) <= 0:
            return self.training_seconds
        per_batch = (self.training_seconds - self._warm_up_seconds) / timed
        return min(self.training_seconds, per_batch * self._batches)

    @property
    def state_key(self) -> str:
        return "ablate"

    def state_dict(self) -> dict[str, Any]:
        return {
            "points": self.points,
            "losses": self._losses,
            "seconds": (self.training_seconds, self.other_seconds),
            "warm_up": (self._warm_up_batches, self._warm_up_seconds),
            "environment": self.environment,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.points, self._losses = state_dict["points"], state_dict["losses"]
        self.training_seconds, self.other_seconds = state_dict["seconds"]
        self._warm_up_batches, self._warm_up_seconds = state_dict.get("warm_up", (0, 0.0))
        self.environment = joined(state_dict["environment"], self.environment)

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._losses = [loss.to(pl_module.device) for loss in self._losses]
        self._clock, self._seconds_at_start = self._host.clock(), self.training_seconds
        self._batches_since_start = 0
        self._next_checkpoint = time.perf_counter() + _SECONDS_BETWEEN_CHECKPOINTS

    def _lap(self) -> float:
        before, self._clock = self._clock, self._host.clock()
        return self._clock - before

    def _count_batch(self, trainer: Trainer) -> None:
        self._batches = trainer.fit_loop.total_batch_idx + 1
        self._batches_since_start += 1
        on_gpu = trainer.strategy.root_device.type == "cuda"
        warm_up = max(1, min(_MOST_WARM_UP_BATCHES, trainer.max_steps // 10)) if on_gpu else 1
        if self._batches_since_start != warm_up:
            return
        if on_gpu:
            self._host.before_waiting()
            torch.cuda.current_stream().synchronize()
        self.training_seconds += self._lap()
        self._warm_up_batches += warm_up
        self._warm_up_seconds += self.training_seconds - self._seconds_at_start

    def _keep_loss(self, outputs: Any) -> None:
        """On its device: reading it would make the host wait for a GPU."""
        loss = outputs.get("loss") if isinstance(outputs, Mapping) else outputs
        if isinstance(loss, torch.Tensor):
            self._losses.append(loss.detach().float().mean())

    def _mean_loss(self, trainer: Trainer) -> Point:
        losses, self._losses = self._losses, []
        if not losses:
            return {}
        return {"train_loss": float(trainer.strategy.reduce(torch.stack(losses).mean()))}

    def _record(self, trainer: Trainer, done: float, values: Point) -> None:
        elapsed = self.training_seconds + self.other_seconds
        self.points.append(
            {**values, "step": trainer.global_step, "done": done, "elapsed": elapsed}
        )
        if not trainer.is_global_zero:
            return
        self._folder.write_history(self.points)
        if not all(math.isfinite(values.get(key, 0)) for key in ("train_loss", "valid_loss")):
            raise EndedEarly(
                "diverged", f"the loss stopped being finite by step {trainer.global_step}"
            )
        if done < 1 and lags(self._pruning, self.points):
            raise EndedEarly(
                "pruned", f"it lagged behind earlier trials at step {trainer.global_step}"
            )

    def _save_if(self, trainer: Trainer, forced: bool) -> bool:
        started = time.perf_counter()
        due = bool(trainer.strategy.broadcast(forced or started > self._next_checkpoint))
        if due:
            self.training_seconds += self._lap()
            trainer.save_checkpoint(Path(_OURS), weights_only=False)
            self.other_seconds += self._lap()
            now = time.perf_counter()
            pause = _WORK_PER_CHECKPOINT * (now - started) * self._host.runs()
            self._next_checkpoint = now + max(_SECONDS_BETWEEN_CHECKPOINTS, pause)
        return due


class StepRecorder(Recorder):
    """For our models, whose batches depend on the step alone: it acts between any two steps."""

    measure: Callable[[], Point]

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        super().on_train_start(trainer, pl_module)
        self._host.hold_stop()

    def on_train_batch_end(
        self, trainer: Trainer, _: LightningModule, outputs: Any, *__: Any
    ) -> None:
        self._count_batch(trainer)
        self._keep_loss(outputs)
        step, steps = trainer.global_step, trainer.max_steps
        interval = min(max(1, steps // 40), 200)
        if step % interval == 0 or step == steps:
            self._host.before_waiting()
            values = self._mean_loss(trainer)
            self.training_seconds += self._lap()
            if trainer.is_global_zero and (step % (5 * interval) == 0 or step == steps):
                values |= self.measure()
            self.other_seconds += self._lap()
            self._record(trainer, step / steps, values)
        stopping = self._host.is_stopping()
        if step < steps:
            self._save_if(trainer, stopping)
        if stopping and trainer.is_global_zero:
            self._host.stop()
        if step < steps:
            self._host.after_step(step, trainer.strategy.root_device)


class EpochRecorder(Recorder):
    """For a user's module: Lightning's own loop, resumed at the start of an epoch."""

    _random_state: dict[str, Any] | None = None
    _plain_state: Mapping[str, Mapping[str, Any]] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        super().on_train_start(trainer, pl_module)
        # Lightning's handler would exit with 0, as if all were done. It restores this afterwards.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def state_dict(self) -> dict[str, Any]:
        name, keys, *rest = np.random.get_state()  # noqa: NPY002
        state = {
            "python": random.getstate(),
            "numpy": (name, np.asarray(keys).tolist(), *rest),
            "torch": torch.get_rng_state(),
            "cuda": torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None,
        }
        return super().state_dict() | {"random": state}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        self._random_state = state_dict["random"]

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["plain_state"] = plain_state(pl_module)

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        self._plain_state = checkpoint.get("plain_state", {})

    def on_train_epoch_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # Only here has the last epoch fully ended, with its plateau schedulers stepped.
        if (state := self._random_state) is None:
            self._save_if(trainer, forced=False)
            return
        self._random_state = None
        restore_plain_state(pl_module, self._plain_state)
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])  # noqa: NPY002
        torch.set_rng_state(state["torch"])
        if state["cuda"] is not None and torch.cuda.is_available():
            torch.cuda.set_rng_state(state["cuda"])
        # A loop that knows it was resumed skips a shuffle and a scheduler step.
        trainer.fit_loop.on_iteration_done()
        trainer.fit_loop.epoch_loop.restarting = False

    def on_train_batch_end(
        self, trainer: Trainer, _: LightningModule, outputs: Any, *__: Any
    ) -> None:
        self._count_batch(trainer)
        self._keep_loss(outputs)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        logged = {key: float(x) for key, x in trainer.callback_metrics.items()}
        values = logged | self._mean_loss(trainer)
        self.training_seconds += self._lap()
        by_steps = trainer.global_step / trainer.max_steps
        by_epochs = (trainer.current_epoch + 1) / (trainer.max_epochs or -1)
        self._record(trainer, max(0, by_steps, by_epochs), values)
