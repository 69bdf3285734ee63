"""One training under Lightning's Trainer, from its last checkpoint to its weights."""

import hashlib
from importlib.metadata import version
from typing import Any

import torch

from ablations.store.files import write_bytes
from ablations.store.folders import Trained, TrainingFolder, checksums
from ablations.tasks.contract import Work
from ablations.tasks.environment import processor
from ablations.tasks.lightning.parallel import data_parallel
from ablations.tasks.lightning.recorders import (
    Checkpoints,
    EndedEarly,
    EpochRecorder,
    Recorder,
    StepRecorder,
)
from ablations.tasks.lightning.trainers import Training, quiet_trainer
from ablations.tasks.lightning.weights import Unreadable, load_tensors, save_tensors

_LIBRARIES = ("torch", "pytorch-lightning", "numba", "sentencepiece")


def _last_checkpoint(folder: TrainingFolder, work: Work) -> dict[str, Any] | None:
    for path in folder.checkpoints:
        if path.exists():
            try:
                return load_tensors(path)
            except Unreadable as error:
                work.warn(f"The checkpoint {error}, so its run went back to an earlier point.")
                path.unlink(missing_ok=True)
    return None


def _recorder(work: Work, training: Training, folder: TrainingFolder) -> Recorder:
    hardware = processor() if training.device == "cpu" else torch.cuda.get_device_name()
    environment = {
        **{name: version(name) for name in _LIBRARIES},
        "threads": str(work.threads),
        "hardware": hardware if work.devices == 1 else f"{work.devices} × {hardware}",
    }
    if training.measure is None:
        return EpochRecorder(folder, environment, work.run.pruning)
    recorder = StepRecorder(folder, environment, work.run.pruning)
    recorder.measure = training.measure
    return recorder


def train(work: Work, training: Training, folder: TrainingFolder) -> Trained:
    recorder, checkpoint = _recorder(work, training, folder), _last_checkpoint(folder, work)
    start = f"Resuming after step {checkpoint['global_step']}." if checkpoint else "Starting."
    print(start, flush=True)
    resume_from = next(path for path in folder.checkpoints if path.exists()) if checkpoint else None
    ending = None
    with data_parallel(work.devices, training.device) as parallel_options:
        trainer = quiet_trainer(
            training.device,
            callbacks=[recorder],
            plugins=[Checkpoints(folder, checkpoint)],
            default_root_dir=folder.path,
            **training.trainer_options,
            **parallel_options,
        )
        del checkpoint
        try:
            trainer.fit(training.module, datamodule=training.datamodule, ckpt_path=resume_from)
        except EndedEarly as early:
            ending = early
    if trainer.is_global_zero:
        folder.write_history(recorder.points, durable=True)
        if ending is None:
            save_tensors(folder.weights, training.final_weights())
            for name, content in training.files.items():
                write_bytes(folder.path / name, content)
    tokenizer = training.files.get("tokenizer.model")
    return Trained(
        status=ending.status if ending else "finished",
        cause=str(ending) if ending else None,
        steps=trainer.global_step,
        seconds=recorder.training_seconds + recorder.other_seconds,
        costs={} if ending else training.costs(recorder.training_seconds),
        environment=recorder.environment,
        tokenizer=hashlib.sha256(tokenizer).hexdigest()[:12] if tokenizer else None,
        precision=trainer.precision,
        device=training.device,
        files=checksums([folder.weights, *(folder.path / name for name in training.files)]),
        **vars(training.size()),
    )
