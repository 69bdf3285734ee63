"""The callback that notes what each validation and test logs, and keeps the best weights."""

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch.utils.data import RandomSampler

from ablations.tasks.lightning.plain_state import plain_state
from ablations.tasks.module.logged_scores import Logged, find, plain_name, spellings
from ablations.tasks.prediction_files import COLUMNS, REQUIRED, Columns
from ablations.tasks.reported_scores import computed_metric

Snapshot = dict[str, Any]


def snapshot(trainer: Trainer) -> Snapshot:
    module = trainer.lightning_module
    weights = {
        name: x.detach().to("cpu", copy=True) if isinstance(x, torch.Tensor) else copy.deepcopy(x)
        for name, x in module.state_dict().items()
        if not torch.nn.parameter.is_lazy(x)
    }
    progress = {"epoch": trainer.current_epoch, "step": trainer.global_step}
    return {"weights": weights, "plain": plain_state(module), **progress}


def set_progress(trainer: Trainer, epoch: int, step: int) -> None:
    """`current_epoch` and `global_step` have no setters."""
    loop, is_automatic = (
        trainer.fit_loop.epoch_loop,
        trainer.lightning_module.automatic_optimization,
    )
    trainer.fit_loop.epoch_progress.current.completed = epoch
    if is_automatic:
        loop.automatic_optimization.optim_progress.optimizer.step.total.completed = step
    else:
        loop.manual_optimization.optim_step_progress.total.completed = step


def _sums(module: LightningModule) -> list[float]:
    """Enough to tell whether weights have changed."""
    dense = (x for x in (*module.parameters(), *module.buffers()) if x.layout is torch.strided)
    usable = (x for x in dense if not torch.nn.parameter.is_lazy(x) and x.is_floating_point())
    return [float(x.detach().cpu().sum(dtype=torch.float64)) for x in usable]


def _logged_values(trainer: Trainer) -> dict[str, float]:
    """Of all loaders. Unlike `callback_metrics`, of the validation or test that is ending alone."""
    results = trainer._results
    assert results is not None
    current = results.dataloader_idx
    values: dict[str, float] = {}
    # Lightning shows the values of one loader at a time.
    for index in dict.fromkeys(x.meta.dataloader_idx for x in results.values()):
        results.dataloader_idx = index
        values |= {name: float(x) for name, x in results.metrics(on_step=False)["callback"].items()}
    results.dataloader_idx = current
    return values


class ValidationLog(Callback):
    def __init__(self, metrics: Iterable[str], best_by: tuple[str, str] | None) -> None:
        self.latest: Logged | None = None
        """Of the last validation or test."""
        self.best: Snapshot | None = None
        """With its `logged` and its `loss`, which is lower when better."""
        self.restoring: Snapshot | None = None
        """What a validation or a test outside of the fit starts from."""
        self.shuffled = False
        self.unaligned = False
        """Whether it returned columns that make no table."""
        self._metrics, self._best_by = list(metrics), best_by
        self._columns: dict[tuple[str, int], Columns] = {}
        """By benchmark and loader."""
        self._wanted = {
            x for name in self._metrics for y in ("valid", "test") for x in spellings(name, y)
        }
        self._examples: defaultdict[str, list[torch.Tensor]] = defaultdict(list)
        self._validated: tuple[int, list[float]] | None = None
        self._candidate: Snapshot | None = None

    @property
    def state_key(self) -> str:
        return "ablate validations"

    def state_dict(self) -> dict[str, Any]:
        return {"latest": self.latest, "best": self.best, "validated": self._validated}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.latest, self.best = state_dict["latest"], state_dict["best"]
        self._validated = state_dict["validated"]

    def has_validated(self, trainer: Trainer) -> bool:
        """The weights as they are now. Averaging, say, changes them after the last validation."""
        return self._validated == (trainer.global_step, _sums(trainer.lightning_module))

    def _start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._examples.clear()
        self._columns = {}
        self._candidate = None
        if kept := self.restoring:  # only now, as a module may build its layers in `setup`
            pl_module.load_state_dict(kept["weights"], strict=False)
            set_progress(trainer, kept["epoch"], kept["step"])

    def on_validation_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        # Now any averaged weights are swapped in, and no metric has counted a batch yet.
        if self._best_by and self._candidate is None and trainer.state.fn == "fit":
            self._candidate = snapshot(trainer)

    def _after_batch(
        self,
        trainer: Trainer,
        pl_module: LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        loaders = trainer.test_dataloaders if trainer.testing else trainer.val_dataloaders
        loaders = list(loaders.values()) if isinstance(loaders, Mapping) else loaders
        batches = trainer.num_test_batches if trainer.testing else trainer.num_val_batches
        several = isinstance(batches, list) and len(batches) > 1
        for name, values in outputs.items() if isinstance(outputs, Mapping) else ():
            benchmark, _, column = str(name).rpartition("/")
            if column in COLUMNS and (cells := _cells(values)):
                own = self._columns.setdefault((benchmark, dataloader_idx), {})
                own.setdefault(column, []).extend(cells)
            if _is_by_example(values):
                loader = (
                    loaders[dataloader_idx]
                    if isinstance(loaders, list | tuple) and several
                    else loaders
                )
                if isinstance(getattr(loader, "sampler", None), RandomSampler):
                    self.shuffled |= column not in COLUMNS
                    continue
                key = f"{name}/dataloader_idx_{dataloader_idx}" if several else str(name)
                self._examples[key].append(torch.as_tensor(values).detach().flatten().cpu())

    def _end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        values = _logged_values(trainer)
        # A benchmark may be added to the study later.
        stems = {*map(plain_name, values), *self._metrics}
        self.latest = Logged(
            values=values,
            examples={
                name: torch.cat(x).double().tolist()
                for name, x in self._examples.items()
                if name in self._wanted
                or {plain_name(name), plain_name(name).partition("/")[2]} & stems
            },
            columns=self._tables(),
        )
        self._add_computed(self.latest, "test" if trainer.testing else "valid")
        if trainer.state.fn != "fit":
            return
        self._validated = trainer.global_step, _sums(pl_module)
        if self._best_by and self._candidate:
            value = find(self._best_by[0], self.latest, "valid")[0]
            loss = math.nan if value is None else value if self._best_by[1] == "min" else -value
            if loss < (self.best["loss"] if self.best else math.inf):
                self.best = self._candidate | {"logged": self.latest, "loss": loss}
        self._candidate = None

    def _tables(self) -> dict[str, Columns]:
        useful = [
            (x, own)
            for (x, _), own in self._columns.items()
            if "group" in own or set(REQUIRED) <= own.keys()
        ]
        loaders = Counter(name for name, _ in useful)
        tables = {
            name: own
            for name, own in useful
            if loaders[name] == 1 and len(set(map(len, own.values()))) == 1
        }
        self.unaligned |= len(tables) < len(useful)
        return tables

    def _add_computed(self, logged: Logged, split: str) -> None:
        """So that `train.keep: best` and the checks see the metrics that only predictions give."""
        for name in self._metrics:
            is_absent = find(name, logged, split)[0] is None
            if is_absent and (computed := computed_metric(name, logged["columns"].get("", {}))):
                logged["values"][name] = computed[0]

    on_validation_start = on_test_start = _start
    on_validation_batch_end = on_test_batch_end = _after_batch
    on_validation_end = on_test_end = _end


def _cells(values: Any) -> list[Any]:
    """A batch's labels, ids or groups, which may be text. Empty unless each example has one."""
    if _is_by_example(values):
        return list(values.flatten().tolist())
    listed = values.tolist() if isinstance(values, np.ndarray) else values
    is_flat = isinstance(listed, list | tuple) and all(isinstance(x, str | Real) for x in listed)
    return [np.asarray(x).item() for x in listed] if is_flat else []


def _is_by_example(values: Any) -> bool:
    is_array = isinstance(values, np.ndarray) and values.dtype.kind in "bif"
    is_array = is_array or (isinstance(values, torch.Tensor) and not values.is_complex())
    return is_array and values.ndim > 0 and tuple(values.shape[1:]) in ((), (1,))
