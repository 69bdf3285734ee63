"""The product's own training, as a contender."""

import contextlib
import io
from typing import Any

from pytorch_lightning import Callback

from ablations.execution.shared_gpu.host import GraphHost
from ablations.planning.ids import identify
from ablations.records.plan import Setup
from ablations.store.store import Store
from ablations.tasks.contract import Work
from ablations.tasks.lightning.devices import set_up_torch
from ablations.tasks.lightning.training_loop import train
from ablations.tasks.registry import task_of
from benchmarks.harness import Tick


def ours(tick: Tick, setup: Setup, store: Store, capture: bool = False) -> None:
    """A worker's training, with history and checkpoints. Like the peers, it does not validate."""

    class Ticker(Callback):
        def on_train_batch_end(self, *_: Any) -> None:
            tick()

    set_up_torch(1)
    work = Work(setup, identify(setup, seed=1), store.cache, host=GraphHost(capture))
    folder = store.folder(work.run).training
    folder.path.mkdir(parents=True, exist_ok=True)
    folder.drop_checkpoints()
    training = task_of(setup).training(work)
    training.module.configure_callbacks = Ticker
    training.measure = dict
    with contextlib.redirect_stdout(io.StringIO()):
        train(work, training, folder)
