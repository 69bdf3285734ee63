"""Whether a study's runs may share a GPU, where `--together` leaves that open."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from ablations.execution.shared_gpu.sharing import Sharing
from ablations.planning.results import TIMED
from ablations.records.plan import Plan, Setup
from ablations.study.loader import Study
from lightning_modules.errors import InputError

_LARGE_STEP = 1e11
"""In multiply-adds. The paper's base has 16 times as many, and the preset `full` a thirtieth."""


@runtime_checkable
class SharesWorkers(Protocol):
    """A task's ability: its runs time themselves, and wait, only through their `Host`."""

    def cost_of_a_step(self, setup: Setup) -> float:
        """In multiply-adds."""


def suitable_sharing(
    sharing: Sharing, studies: Sequence[tuple[Study, Plan]], picked: Sequence[str] = ()
) -> Sharing:
    """For one command's studies. `picked` are the metrics of `--metric`."""
    if not sharing.is_used:
        return sharing
    fills_a_gpu = False
    for study, plan in studies:
        if not isinstance(study.task, SharesWorkers):
            raise InputError(
                f"--capture and --together are for our models. To put several runs of your "
                f"{study.task.name} on one GPU, raise --workers."
            )
        fills_a_gpu |= study.task.cost_of_a_step(plan.rows[0].setup) > _LARGE_STEP
    is_tuned_by_cost = any(plan.tune and plan.objective.cost for _, plan in studies)
    if is_tuned_by_cost and (sharing.together or 1) > 1:
        raise InputError("Runs that share a worker have no times to tune. Pass --together 1.")
    read = {*picked, *(name for study, plan in studies for name in _metrics_read(study, plan))}
    if fills_a_gpu or is_tuned_by_cost or not read.isdisjoint(TIMED):
        return sharing.model_copy(update={"together": sharing.together or 1})
    return sharing


def _metrics_read(study: Study, plan: Plan) -> list[str]:
    tested = [test.metric for claim in study.file.claims for test in claim.tests]
    return [*study.file.show, *plan.margins, *plan.settle, *tested]
