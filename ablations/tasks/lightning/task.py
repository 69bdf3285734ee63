"""The task contract for whatever a Lightning Trainer fits. It loads torch only in a worker."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from ablations.records.plan import Setup
from ablations.store.folders import Trained, TrainingFolder
from ablations.tasks.contract import Config, Evaluation, Task, Work
from ablations.tasks.lightning.model_settings import attributing_errors_to_plugins
from lightning_modules.errors import SettingError

if TYPE_CHECKING:
    from torch import nn

    from ablations.tasks.lightning.trainers import Training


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

    def require_fit(self, setup: Setup, parent: Setup) -> None:
        """A module's layers may exist only once it is fitted."""

    def can_continue(self, folder: TrainingFolder) -> bool:
        return folder.can_be_scored()


class LightningTask(TrainerTask):
    """One of our own models, which can be scored from its weights alone."""

    spreads_over_devices = resumes = True
    _latest: "tuple[Work, Training] | None" = None

    @abstractmethod
    def training(self, work: Work) -> "Training": ...

    @abstractmethod
    def cost(self, setup: Setup) -> float: ...

    @abstractmethod
    def skeleton(self, config: Config) -> "nn.Module":
        """Its model, without memory for the weights."""

    def require_fit(self, setup: Setup, parent: Setup) -> None:
        changed = [key for key, x in setup.config.items() if parent.config.get(key) != x]
        for key in (key for key in changed if key.startswith("tokenizer.")):
            raise SettingError(f"a run keeps its parent's tokenizer, so {key} cannot differ.", key)
        if keys := [key for key in changed if key.startswith("model.") and "dropout" not in key]:
            from ablations.tasks.lightning.parents import misfit

            with attributing_errors_to_plugins(setup.config):
                weights = [self.skeleton(x.config).state_dict() for x in (setup, parent)]
            if problem := misfit(*weights):
                raise SettingError(f"it cannot continue from its parent: {problem}.", *keys)

    def cost_of_a_step(self, setup: Setup) -> float:
        steps: int = setup.config["train.steps"]
        return self.cost(setup) / steps

    def tidy(self) -> None:
        self._latest = None  # a run that diverged or failed was never scored
        super().tidy()

    def train(self, work: Work, folder: TrainingFolder) -> Trained:
        from ablations.tasks.lightning.training_loop import train

        return train(work, self._kept(work), folder)

    def evaluate(self, work: Work, folder: TrainingFolder) -> dict[str, Evaluation]:
        from ablations.tasks.lightning.weights import load_tensors

        training, self._latest = self._kept(work), None
        evaluations = training.evaluate(load_tensors(folder.weights))
        if trained := folder.trained():  # counted with the scores, so that rescoring corrects both
            folder.finish(trained.model_copy(update=vars(training.size())))
        return evaluations

    def _kept(self, work: Work) -> "Training":
        """A module is scored as it was trained, with whatever it holds besides its weights."""
        if self._latest is None or self._latest[0] is not work:
            self._latest = work, self.training(work)
        return self._latest[1]
