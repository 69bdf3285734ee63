"""What the coordinator adds to each of 1,000 trivial runs, and how fast their table comes."""

import json
import resource
import time

from ablations.execution.engines import Resources
from ablations.store.store import Store
from ablations.study.overrides import Overrides
from ablations.tracking.trackers import Servers
from benchmarks.harness import Bench, ablate, alone, heading, row

ROWS, SEEDS = 20, 50
MODULE = """
import torch
from pytorch_lightning import LightningModule

class Trivial(LightningModule):
    def __init__(self, shift=0):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(()) + shift)

    def train_dataloader(self): return [torch.ones(1)]
    def val_dataloader(self): return [torch.ones(1)]
    def training_step(self, batch): return self.weight.square()
    def validation_step(self, batch): self.log("size", self.weight.abs())
    def configure_optimizers(self): return torch.optim.SGD(self.parameters(), lr=0.1)
"""


def coordinate(study: str, store: Store) -> tuple[float, float]:
    """Wall seconds, and this process's own CPU seconds, with its trackers but not its workers."""
    from ablations.runner import Request, run_study

    started = time.perf_counter()
    run_study(study, Overrides(), store, Resources(), Servers(), Request())
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime


def run(bench: Bench) -> None:
    (bench.scratch / "trivial.py").write_text(MODULE)
    study = bench.scratch / "trivial.yaml"
    keys = {
        "module": "./trivial.py:Trivial",
        "metrics": {"size": "min"},
        "base": {"train.steps": 1},
    }
    study.write_text(
        json.dumps(keys | {"vary": {"module.shift": list(range(ROWS))}, "seeds": SEEDS})
    )
    wall, own = alone(coordinate, str(study), bench.store)
    heading("with 1,000 runs", "seconds")
    row("wall time a run, the workers' share included", f"{wall / (ROWS * SEEDS):.3f}")
    row("the coordinator's CPU time a run", f"{own / (ROWS * SEEDS):.3f}")
    for command in ("status", "table"):
        row(
            f"`ablate {command}`",
            f"{ablate(command, 'trivial', '--store', bench.store.root)[0]:.1f}",
        )
