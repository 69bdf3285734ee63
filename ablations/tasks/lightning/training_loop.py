"""One training under Lightning's Trainer, from its last checkpoint to its weights."""

import hashlib
from collections.abc import Callable, Collection
from importlib.metadata import version
from typing import Any

import torch
from pytorch_lightning import Trainer

from ablations.store.files import write_bytes
from ablations.store.folders import Trained, TrainingFolder, checksums
from ablations.tasks.contract import Work
from ablations.tasks.environment import processor
from ablations.tasks.lightning.packages import for_package, package_of
from ablations.tasks.lightning.parallel import data_parallel
from ablations.tasks.lightning.parents import FromParent, optimizer_state
from ablations.tasks.lightning.recorders import (
    Checkpoints,
    EndedEarly,
    EpochRecorder,
    Recorder,
    StepRecorder,
)
from ablations.tasks.lightning.trainers import Fitted, quiet_trainer
from ablations.tasks.lightning.weights import Unreadable, UnsafeToLoad, load_tensors, save_tensors
from lightning_modules.errors import InputError
from lightning_modules.training.learner import Learner

_LIBRARIES = ("torch", "pytorch-lightning", "numba", "sentencepiece")


def _last_checkpoint(
    folder: TrainingFolder, work: Work, trusted: Collection[str]
) -> dict[str, Any] | None:
    for path in folder.checkpoints:
        if path.exists():
            try:
                return load_tensors(path, trusted)
            except UnsafeToLoad as error:
                kept = path.replace(path.with_name(f"refused-{path.name}"))
                work.warn(
                    f"The checkpoint {error}, so its run cannot resume from it. "
                    f"It is kept as {kept.name}."
                )
            except Unreadable as error:
                work.warn(f"The checkpoint {error}, so its run went back to an earlier point.")
                path.unlink(missing_ok=True)
    return None


def _recorder(work: Work, training: Fitted, folder: TrainingFolder) -> Recorder:
    device = processor() if training.device == "cpu" else {"hardware": torch.cuda.get_device_name()}
    if work.devices > 1:
        device["hardware"] = f"{work.devices} × {device['hardware']}"
    environment = {
        **{name: version(name) for name in _LIBRARIES},
        "threads": str(work.threads),
        **device,
    }
    if training.measure is None:
        kind = for_package(EpochRecorder, package_of(type(training.module)))
        return kind(work, folder, environment)
    if training.device != "cpu":
        environment["updates"] = "plain"
    recorder = StepRecorder(work, folder, environment)
    recorder.measure = training.measure
    return recorder


def _require_its_tokenizer(parent: TrainingFolder, training: Fitted) -> None:
    ours = training.files.get("tokenizer.model")
    if ours and ours != (parent.path / "tokenizer.model").read_bytes():
        raise InputError(
            "its parent was trained with another version of the tokenizer. Add --retrain"
        )


def train(
    work: Work,
    training: Fitted,
    folder: TrainingFolder,
    conclude: Callable[[Trainer], None] = lambda _: None,
    trusted: Collection[str] = (),
) -> Trained:
    """`conclude` gets the finished Trainer. A checkpoint may hold `trusted` modules' classes."""
    recorder = _recorder(work, training, folder)
    checkpoint = _last_checkpoint(folder, work, trusted)
    package = package_of(type(training.module))
    options = {"default_root_dir": folder.path, **training.trainer_options}
    # First, so that a checkpoint at the start of an epoch precedes what the others do there.
    options["callbacks"] = [recorder, *options.get("callbacks", ())]
    if work.parent and checkpoint is None:
        _require_its_tokenizer(work.parent, training)
        options["callbacks"].insert(0, for_package(FromParent, package)(work))
    saving = for_package(Checkpoints, package)(folder, checkpoint, work.host)
    options["plugins"] = [saving, *options.get("plugins", ())]
    start = f"Resuming after step {checkpoint['global_step']}." if checkpoint else "Starting."
    print(start, flush=True)
    resume_from = next(path for path in folder.checkpoints if path.exists()) if checkpoint else None
    ending = None
    with (
        data_parallel(work.devices, training.device) as parallel_options,
        work.host.fitting(training.module, training.device, recorder.environment) as host_options,
    ):
        options |= parallel_options | host_options
        trainer = quiet_trainer(training.device, package=package, **options)
        del checkpoint
        try:
            trainer.fit(training.module, datamodule=training.datamodule, ckpt_path=resume_from)
        except EndedEarly as early:
            ending = early
    steps = trainer.global_step
    if trainer.is_global_zero:
        folder.write_history(recorder.points, durable=True)
        if ending is None:
            started = work.host.clock()
            conclude(trainer)
            recorder.other_seconds += work.host.clock() - started
            save_tensors(folder.weights, training.final_weights())
            if work.setup.is_parent and isinstance(training.module, Learner):
                save_tensors(folder.optimizer, optimizer_state(trainer, training.module))
            for name, content in training.files.items():
                write_bytes(folder.path / name, content)
    tokenizer = training.files.get("tokenizer.model")
    return Trained(
        status=ending.status if ending else "finished",
        cause=str(ending) if ending else None,
        steps=steps,
        seconds=recorder.steady_seconds + recorder.other_seconds,
        costs={} if ending else training.costs(recorder.steady_seconds),
        environment=recorder.environment,
        tokenizer=hashlib.sha256(tokenizer).hexdigest()[:12] if tokenizer else None,
        precision=trainer.precision,
        device=trainer.strategy.root_device.type,
        files=checksums(
            [folder.weights, folder.optimizer, *map(folder.path.joinpath, training.files)]
        ),
        **vars(training.size()),
    )
