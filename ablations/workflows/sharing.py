"""Whether a study's runs may share a GPU, where `--together` leaves that open."""

from collections.abc import Sequence
from dataclasses import replace

from ablations.execution.engines import Resources
from ablations.planning.reading import TIMED
from ablations.records.plan import Plan
from ablations.study.loading import Study
from ablations.tasks import task_of
from lightning_modules.errors import InputError


def require_suited(resources: Resources, study: Study) -> None:
    if resources.devices > 1 and not study.task.spreads_over_devices:
        raise InputError(f"--devices would multiply your {study.task.name}'s batch size.")
    if (resources.capture or resources.runs_per_worker > 1) and not study.task.takes_turns:
        raise InputError(
            f"--capture and --together are for our models. To put several runs of your "
            f"{study.task.name} on one GPU, raise --workers."
        )


def suited(
    resources: Resources, studies: Sequence[tuple[Study, Plan]], picked: Sequence[str] = ()
) -> Resources:
    """For one command's studies. `picked` are the metrics of `--metric`."""
    is_tuned_by_cost = any(plan.tune and plan.objective.cost for _, plan in studies)
    if is_tuned_by_cost and (resources.together or 1) > 1:
        raise InputError("Runs that share a worker have no times to tune. Pass --together 1.")
    read = {*picked, *(name for study, plan in studies for name in _metrics_read(study, plan))}
    bases = [plan.rows[0].setup for _, plan in studies]
    needs_the_card = any(task_of(base).fills_a_gpu(base) for base in bases)
    if needs_the_card or is_tuned_by_cost or not read.isdisjoint(TIMED):
        return replace(resources, together=resources.together or 1)
    return resources


def _metrics_read(study: Study, plan: Plan) -> list[str]:
    tested = [test.metric for claim in study.file.claims for test in claim.tests]
    return [*study.file.show, *plan.margins, *plan.settle, *tested]
