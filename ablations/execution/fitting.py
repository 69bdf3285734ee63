"""One training under Lightning's Trainer, from its last checkpoint to its weights."""

import hashlib
from typing import Any

import torch
from pytorch_lightning import Trainer

from ablations.execution.environment import describe_environment
from ablations.execution.jobs import Job
from ablations.execution.parallel import data_parallel
from ablations.execution.recorders import (
    Checkpoints,
    EndedEarly,
    EpochRecorder,
    Recorder,
    StepRecorder,
)
from ablations.store.files import write_bytes
from ablations.store.folders import Trained, TrainingFolder
from ablations.store.weights import Unreadable, load_tensors, save_tensors
from ablations.tasks.interface import Training
from ablations.tasks.trainers import quiet_trainer


def _last_checkpoint(folder: TrainingFolder, notes: list[str]) -> dict[str, Any] | None:
    for path in folder.checkpoints:
        if path.exists():
            try:
                return load_tensors(path)
            except Unreadable as error:
                notes.append(f"The checkpoint {error}, so its run went back to an earlier point.")
                path.unlink(missing_ok=True)
    return None


def fit(
    job: Job, training: Training, folder: TrainingFolder, device: str, notes: list[str]
) -> tuple[Trainer, Recorder, EndedEarly | None]:
    setup, run = job.runs[0]
    gpu = None if device == "cpu" else torch.cuda.get_device_name()
    environment = describe_environment(not setup.goals, job.threads, job.devices, gpu)
    recorder: Recorder = EpochRecorder(folder, environment, run.pruning)
    if training.measure is not None:
        recorder = StepRecorder(folder, environment, run.pruning)
        recorder.measure = training.measure
    checkpoint = _last_checkpoint(folder, notes)
    print(
        f"Resuming after step {checkpoint['global_step']}." if checkpoint else "Starting.",
        flush=True,
    )
    resume_from = next(path for path in folder.checkpoints if path.exists()) if checkpoint else None
    with data_parallel(job, device) as parallel_options:
        trainer = quiet_trainer(
            device,
            callbacks=[recorder],
            plugins=[Checkpoints(folder, checkpoint)],
            default_root_dir=folder.path,
            **training.trainer_options,
            **parallel_options,
        )
        del checkpoint
        try:
            trainer.fit(training.module, datamodule=training.datamodule, ckpt_path=resume_from)
        except EndedEarly as ending:
            return trainer, recorder, ending
    return trainer, recorder, None


def train(
    job: Job, training: Training, folder: TrainingFolder, device: str, notes: list[str]
) -> Trained:
    trainer, recorder, ending = fit(job, training, folder, device, notes)
    folder.write_history(recorder.points, durable=True)
    if ending is None:
        save_tensors(folder.weights, training.final_weights())
        for name, content in training.files.items():
            write_bytes(folder.path / name, content)
    tokenizer, size = training.files.get("tokenizer.model"), training.size()
    trained = Trained(
        status=ending.status if ending else "finished",
        cause=str(ending) if ending else None,
        steps=trainer.global_step,
        seconds=recorder.training_seconds + recorder.other_seconds,
        costs={} if ending else training.costs(recorder.training_seconds),
        parameters=size.parameters,
        flops=size.flops,
        environment=recorder.environment,
        tokenizer=hashlib.sha256(tokenizer).hexdigest()[:12] if tokenizer else None,
    )
    folder.finish(trained)
    return trained
