"""A run as a logged model, and the loader that MLflow calls. Stored models name this module.

A model only points to its run in the store, so the weights exist once. On a server, whose users may
not see the store, each variant's first seed also carries its own.
"""

import platform
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ablations.planning.entries import Entry
from ablations.planning.trained_models import open_model
from ablations.store.sources import source_folder
from ablations.store.store import Store
from ablations.tasks.abilities import Model
from ablations.tracking.mlflow.experiment import ID_TAG, NOTE_TAG, ROW_TAG, Experiment, Mirrored
from ablations.tracking.mlflow.notes import model_note
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from mlflow.entities import LoggedModel

_OWN_STORE = "store"


class TextModel:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, texts: Any) -> list[str]:
        """One text, a list of them, or one column of a DataFrame."""
        import numpy as np

        array = np.atleast_1d(np.array(texts, dtype=object))
        if array.size != len(array) or not all(isinstance(text, str) for text in array.flat):
            raise InputError("predict takes a list of strings, or one column of them.")
        return self._model.predict(list(array.flat)) if array.size else []


def _load_pyfunc(path: str, model_config: Mapping[str, str]) -> TextModel:
    own, run_id = Path(path) / _OWN_STORE, model_config["run"]
    store = Store(own if any(own.glob("runs/*/*/result.json")) else model_config["store"])
    if not store.root.exists():
        raise InputError(
            f"This model's weights are in the store {store.root}, which is not here. If it is "
            'elsewhere, add model_config={"store": FOLDER}.'
        )
    return TextModel(open_model(store, store.find_run(run_id)))


def log_model(
    store: Store, entry: Entry, experiment: Experiment, run: Mirrored, steps: int
) -> None:
    from mlflow import pyfunc
    from mlflow.entities import LoggedModelOutput
    from mlflow.models import Model as Description

    client, model = experiment.client, _created(entry, experiment, run)
    description = Description(run_id=run.id, model_id=model.model_id)
    config = {"store": str(store.root), "run": entry.run.id}
    description.add_flavor(
        pyfunc.FLAVOR_NAME,
        loader_module=__name__,
        python_version=platform.python_version(),
        config=config,
    )
    with tempfile.TemporaryDirectory() as scratch:
        description.save(written := Path(scratch) / "MLmodel")
        client.log_model_artifact(model.model_id, str(written))
    is_remote = not model.artifact_location.startswith(("file:", "/"))
    if is_remote and entry.run in entry.row.runs[:1] and model.status != "READY":
        for path in _needed_files(store, entry):
            place = Path(_OWN_STORE) / path.parent.relative_to(store.root)
            client._tracking_client.log_model_artifact(model.model_id, str(path), place.as_posix())
    if model.status != "READY":
        experiment.models[run.id] = client.finalize_logged_model(model.model_id, "READY")
    if model.model_id not in run.linked_models:
        client.log_outputs(run.id, [LoggedModelOutput(model.model_id, steps)])
        run.linked_models.add(model.model_id)


def _created(entry: Entry, experiment: Experiment, run: Mirrored) -> "LoggedModel":
    if run.id not in experiment.models:
        name = re.sub(r"""\s*[/:.%"']+\s*""", " ", entry.name).strip()[
            -200:
        ]  # MLflow refuses these
        tags = {ID_TAG: entry.run.id, ROW_TAG: entry.row.name, NOTE_TAG: model_note(entry)}
        experiment.models[run.id] = experiment.client.create_logged_model(
            experiment.id, name, run.id, tags
        )
    return experiment.models[run.id]


def _needed_files(store: Store, entry: Entry) -> Iterator[Path]:
    """The result comes last, and tells the loader that the rest has arrived."""
    folder = store.folder(entry.run)
    training, trained = folder.training, folder.training.trained()
    yield from (training.path / x for x in ("trained.json", *(trained.files if trained else ())))
    for hashed in entry.setup.plugins.values():
        yield from (
            x for x in source_folder(store, hashed).rglob("*") if x.suffix in (".py", ".json")
        )
    yield from (folder.path / "config.json", folder.path / "result.json")
