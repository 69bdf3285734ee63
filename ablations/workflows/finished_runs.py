"""A finished run's model, for `translate`, `attention` and computed claims."""

from ablations.planning.entries import entries
from ablations.planning.trained_models import open_model
from ablations.report.attention.page import Attended
from ablations.report.panels import ID_PREFIX
from ablations.report.printable import settings
from ablations.store.store import Store
from ablations.tasks.abilities import Model
from ablations.tracking.mlflow.aliases import find_run


def load_run(store: Store, prefix: str) -> Model:
    return open_model(store, find_run(store, prefix))


def attend(store: Store, prefix: str, text: str) -> Attended:
    folder = find_run(store, prefix)
    model = open_model(store, folder)
    return Attended(_name(store, folder.path.name), model.predict([text])[0], model.attention(text))


def _name(store: Store, run_id: str) -> str:
    """As the study that used it last calls it."""
    for entry in (entry for plan in store.plans() for entry in entries(plan)):
        if entry.run.id == run_id:
            about = filter(None, [settings(entry.row.changes), run_id[:ID_PREFIX]])
            return f"{entry.name} ({'; '.join(about)})"
    return run_id[:ID_PREFIX]
