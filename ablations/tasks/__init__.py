"""The interface between the runner and what it trains: our translator, or a user's module."""

from collections.abc import Mapping
from typing import Literal

from ablations.tasks.interface import Config, Task

__all__ = ["Config", "Task", "task_named"]


def task_named(name: str, goals: Mapping[str, Literal["min", "max"]]) -> Task:
    if name == "translation":
        from ablations.tasks.translation import TranslationTask

        return TranslationTask()
    from ablations.tasks.module import ModuleTask

    return ModuleTask(goals)
