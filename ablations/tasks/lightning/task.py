"""The task contract for whatever a Lightning Trainer fits. It loads torch only in a worker."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ablations.records.plan import Setup
from ablations.store.folders import Trained, TrainingFolder
from ablations.tasks.contract import Evaluation, Task, Work

if TYPE_CHECKING:
    from ablations.tasks.lightning.trainers import Training

_LARGE_STEP = 1e11
"""In multiply-adds. The paper's base has 16 times as many, and the preset `full` a thirtieth."""


class TrainerTask(Task):
    """How a worker is set up for a Trainer, and cleaned after one."""

    def start_worker(self, threads: int) -> None:
        from ablations.tasks.lightning.devices import set_up_torch

        set_up_torch(threads)

    def gpu_problem(self) -> str | None:
        from ablations.tasks.lightning.devices import best_device

        unusable = "PyTorch cannot use it; the driver may be too old, or this a build for CPUs"
        return unusable if best_device() == "cpu" else None

    def tidy(self) -> None:
        from ablations.tasks.lightning.devices import free_memory

        free_memory()


class LightningTask(TrainerTask):
    """One of our own models, which can be scored from its weights alone."""

    _latest: "tuple[Work, Training] | None" = None

    @abstractmethod
    def training(self, run: Work) -> "Training": ...

    def fills_a_gpu(self, setup: Setup) -> bool:
        steps: int = setup.config["train.steps"]
        return self.cost(setup) > _LARGE_STEP * steps

    def tidy(self) -> None:
        self._latest = None  # a run that diverged or failed was never scored
        super().tidy()

    def train(self, runs: Sequence[Work], folders: Sequence[TrainingFolder]) -> list[Trained]:
        from ablations.tasks.lightning.training_loop import train

        return [train(x, self._kept(x), folder) for x, folder in zip(runs, folders, strict=True)]

    def evaluate(self, run: Work, folder: TrainingFolder) -> dict[str, Evaluation]:
        from ablations.tasks.lightning.weights import load_tensors

        training, self._latest = self._kept(run), None
        evaluations = training.evaluate(load_tensors(folder.weights))
        if trained := folder.trained():  # counted with the scores, so that rescoring mends both
            folder.finish(trained.model_copy(update=vars(training.size())))
        return evaluations

    def _kept(self, run: Work) -> "Training":
        """A module is scored as it was trained, with whatever it holds besides its weights."""
        if self._latest is None or self._latest[0] is not run:
            self._latest = run, self.training(run)
        return self._latest[1]
