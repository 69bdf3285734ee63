"""`ui`: bring MLflow up to date with the store, and say where to look."""

from collections.abc import Callable, Iterator, Sequence
from urllib.parse import urlsplit

from ablations.analysis.table import Table
from ablations.planning.entries import tuning_title
from ablations.planning.staleness import with_staleness
from ablations.records.plan import Plan
from ablations.redaction import hide_passwords
from ablations.report.printable import printable
from ablations.store.files import file_name
from ablations.store.store import Store
from ablations.tracking.mlflow.summaries import open_report
from ablations.tracking.mlflow.views import report_path, view_path
from ablations.tracking.trackers import Servers, Trackers
from ablations.workflows.tables import tabulate
from lightning_modules.errors import InputError, describe_exception


def page_address(tracking_uri: str) -> str:
    """Of a server's UI, without the user and password."""
    parts = urlsplit(tracking_uri)
    if parts.scheme not in ("http", "https"):
        raise InputError(
            f"--tracking-uri {hide_passwords(tracking_uri)}: `ui` needs a server's http URL."
        )
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def prepare_links(
    store: Store, plans: Sequence[Plan], servers: Servers, address: str, warn: Callable[[str], None]
) -> list[str]:
    """The lines to print. The last study to be run comes last, where a terminal still shows it."""
    trackers, lines = Trackers(store, servers, warn, _present_table), []
    for plan in reversed(plans):
        trackers.sync(plan, draw=True)
        try:
            with trackers.exclusive():
                links = dict(_links(store, plan, trackers, address, not servers.tracking_uri))
        except Exception as error:
            raise InputError(
                f"Cannot open MLflow: {hide_passwords(describe_exception(error))}"
            ) from None
        lines += [plan.title, *(f"  {label + ':':<8}{link}" for label, link in links.items())]
    return list(map(printable, lines))


def _present_table(store: Store, plan: Plan) -> Table:
    return tabulate(store, with_staleness(store, plan))


def _links(
    store: Store, plan: Plan, trackers: Trackers, address: str, is_local: bool
) -> Iterator[tuple[str, str]]:
    study = trackers.mlflow().experiment(plan, plan.title)
    for view in ("rows", "runs", "curves"):
        yield view, f"{address}/{view_path(study, view)}"
    if plan.tune:
        search = trackers.mlflow().experiment(plan, tuning_title(plan))
        yield "trials", f"{address}/{view_path(search, 'trials')}"
    report = open_report(study).id
    yield "report", f"{address}/{report_path(study, report)}"
    if is_local:
        folder = store.root / "artifacts" / file_name(plan.title) / report
        yield "file", str(folder / "artifacts" / "report.html")
