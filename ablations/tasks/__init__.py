"""Whatever trains. A new task is a folder here and a line in `TASKS`."""

import pkgutil
from collections.abc import Mapping
from typing import Literal

from ablations.records.plan import Setup
from ablations.tasks.contract import Config, Task

__all__ = ["TASKS", "Config", "Task", "task_named", "task_of"]

TASKS = {
    "translation": "ablations.tasks.translation.task:TranslationTask",
    "language_model": "ablations.tasks.language_model.task:LanguageModelTask",
    "module": "ablations.tasks.module.task:ModuleTask",
    "command": "ablations.tasks.command.task:CommandTask",
}
"""The first is the default. A study file picks another by `task:`, or by a key of its name."""


def task_named(name: str, goals: Mapping[str, Literal["min", "max"]]) -> Task:
    task: Task = pkgutil.resolve_name(TASKS[name])(name, goals)
    return task


def task_of(setup: Setup) -> Task:
    return task_named(setup.task, setup.goals)
