"""A study's claims: checked against its variants before the runs, and computed after them."""

from ablations.planning.runs import require_known
from ablations.records.plan import Plan
from ablations.store.store import Store
from ablations.study.loader import Study
from ablations.tasks.abilities import Serves
from ablations.workflows.finished_runs import load_run
from lightning_modules.errors import InputError, describe_exception
from lightning_modules.plugins import fingerprint, is_reference, load_class


def require_testable(study: Study, plan: Plan) -> None:
    for n, claim in enumerate(study.file.claims):
        if claim.study is not None:
            require_known(study, "included study", claim.study, plan.included, "claims", n, "study")
        subject = plan if claim.study is None else plan.included[claim.study]
        rows, metrics = [row.own_name for row in subject.rows], [x.name for x in subject.metrics]
        for m, test in enumerate(claim.tests):
            address = ("claims", n, "tests", m)
            require_known(study, "row", test.row, rows, *address, "row")
            require_known(study, "row", test.against, rows, *address, "against")
            require_known(study, "metric", test.metric, metrics, *address, "metric")
            if test.expect == "equivalent" and test.metric not in subject.margins:
                raise InputError(
                    f"{study.document.place(*address)}: to expect 'equivalent', {subject.name} "
                    f"needs a margin for {test.metric}."
                )
        if (reference := plan.claims[n]["computed"]) is not None:
            place = study.document.place("claims", n, "computed")
            if not is_reference(reference) or not isinstance(study.task, Serves):
                raise InputError(f"{place}: write ./file.py:function, which takes the translator.")
            try:
                fingerprint(reference)
            except InputError as error:
                raise InputError(f"{place}: {error}.") from None


def compute_claims(store: Store, plan: Plan) -> dict[str, tuple[bool | None, str]]:
    """Calls each claim's function with the baseline's first model and a validation batch."""
    references = [claim["computed"] for claim in plan.claims if claim["computed"]]
    if not references or not plan.rows[0].runs:
        return {}

    def compute(reference: str) -> tuple[bool | None, str]:
        try:
            model = load_run(store, plan.rows[0].runs[0].id)
            function = load_class(reference, fingerprint(reference))
            holds, finding = model.compute(function, store.cache)
        except Exception as error:
            return None, f"could not be computed: {describe_exception(error)}"
        return None if holds is None else bool(holds), str(finding)

    return {reference: compute(reference) for reference in references}
