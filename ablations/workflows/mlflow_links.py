"""`ui`: bring MLflow up to date with the store, and say where to look."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from ablations.planning.entries import tuning_title
from ablations.planning.staleness import with_staleness
from ablations.records.plan import Plan
from ablations.redaction import hide_passwords
from ablations.report.printable import printable
from ablations.store.files import file_name
from ablations.store.store import Store
from ablations.tracking.mlflow.summaries import open_report
from ablations.tracking.mlflow.views import report_path, view_path
from ablations.tracking.throttle import Throttle
from ablations.tracking.trackers import Servers, Trackers
from ablations.workflows.tables import tabulate
from lightning_modules.errors import InputError, describe_exception

_WATCHING_SHARE = 0.02
"""Of a core."""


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
    trackers, lines = Trackers(store, servers, warn, tabulate), []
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


class Watch:
    """Marks a study in MLflow when its files are edited, and again when the edit is undone."""

    def __init__(self, store: Store, plans: Sequence[Plan], warn: Callable[[str], None]) -> None:
        self._store, self._trackers = store, Trackers(store, Servers(), warn, tabulate)
        self._throttle = Throttle(_WATCHING_SHARE)
        self._warnings = {plan.title: self._staleness(plan) for plan in plans}

    def _staleness(self, plan: Plan) -> list[str]:
        return [x for x in with_staleness(self._store, plan).warnings if x not in plan.warnings]

    def check(self) -> None:
        if not self._throttle.is_due:
            return
        # A file may be half written. The next check will read it whole.
        with self._throttle.timing(), suppress(InputError, OSError):
            for plan in self._store.plans():
                if plan.title not in self._warnings:
                    continue
                if (warnings := self._staleness(plan)) != self._warnings[plan.title]:
                    self._trackers.sync(plan)
                    self._warnings[plan.title] = warnings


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
