"""From a task's name, or a reference to a class of the user's, to the task."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from ablations.records.plan import PlannedMetric, Setup
from ablations.store.folders import TrainingFolder
from ablations.tasks.abilities import ScoresText
from ablations.tasks.contract import SECONDS, Config, Goals, Task, Work
from ablations.tasks.reported_metrics import mean_of_counts
from lightning_modules.errors import InputError, describe_exception
from lightning_modules.plugins import fingerprint, is_reference, load_class

if TYPE_CHECKING:
    from ablations.records.results import Counts

TASKS = {
    "translation": "ablations.tasks.translation.task:TranslationTask",
    "language_model": "ablations.tasks.language_model.task:LanguageModelTask",
    "module": "ablations.tasks.module.task:ModuleTask",
    "command": "ablations.tasks.command.task:CommandTask",
    "function": "ablations.tasks.function.task:FunctionTask",
}
"""The first is the default. A study file picks another by `task:`, or by a key of its name."""


class Outline(Task):
    """Stands in for a user's code where none of it may run. Its variants get no runs."""

    def resolve(self, settings: Config) -> Config:
        return dict(settings)

    def set_up(self, config: Config, cache: Path) -> Setup:
        label = str(config.get("datamodule", config.get("module", self.name))).rpartition(":")[2]
        unknown: Config = {"training_identity": {}, "evaluation_identity": {}}
        return Setup(
            task=self.name, config=config, data_label=label, splits=["valid", "test"], **unknown
        )

    def metrics(self, setup: Setup) -> list[PlannedMetric]:
        return [*(PlannedMetric(name=x, label=x, goal=y) for x, y in self.goals.items()), SECONDS]

    def train(self, work: Work, folder: TrainingFolder) -> NoReturn:
        raise TypeError("An outline has no runs.")

    evaluate = train


def is_known(name: str) -> bool:
    return name in TASKS or is_reference(name)


def load_task(name: str, goals: Goals, expected_source: str | None = None) -> Task:
    """For a reference, this runs the user's code."""
    if name in TASKS:
        task: Task = pkgutil.resolve_name(TASKS[name])(name, goals)
        return task
    try:
        kind = load_class(name, expected_source or fingerprint(name))
        if not (isinstance(kind, type) and issubclass(kind, Task)):
            raise InputError(f"{name} must be a subclass of ablations.tasks.Task")
        return kind(name, goals)
    except Exception as error:
        raise InputError(f"{describe_exception(error)}.") from None


def loaded_task_of(setup: Setup) -> Task:
    return load_task(setup.task, setup.goals, setup.plugins.get(setup.task))


def task_of(setup: Setup) -> Task:
    """For reading results, which runs none of the user's code."""
    return loaded_task_of(setup) if setup.task in TASKS else Outline(setup.task, setup.goals)


def with_its_source(task: Task, setup: Setup) -> Setup:
    """The code of a user's task is a plug-in like any other: hashed, kept and exported."""
    if task.name in TASKS or isinstance(task, Outline):
        return setup
    plugins = {**setup.plugins, task.name: fingerprint(task.name)}
    return setup.model_copy(update={"task": task.name, "plugins": plugins, "goals": task.goals})


def from_counts(setup: Setup, metric: PlannedMetric) -> Callable[["Counts"], "Counts"] | None:
    """How a score follows from the sum of its examples' counts."""
    if isinstance(task := task_of(setup), ScoresText):
        return task.from_counts(metric.name)
    return None if metric.cost else mean_of_counts
