"""Whatever trains. A task of your own needs the names below: see examples/regression.py."""

from ablations.records.plan import PlannedMetric, Setup
from ablations.store.folders import Trained, TrainingFolder
from ablations.tasks.contract import Config, Evaluation, Task, Work
from lightning_modules.errors import SettingError

__all__ = [
    "Config",
    "Evaluation",
    "PlannedMetric",
    "SettingError",
    "Setup",
    "Task",
    "Trained",
    "TrainingFolder",
    "Work",
]
