"""A finished run's model, from its folder alone."""

from ablations.planning.staleness import present_fingerprint
from ablations.store.files import read_json
from ablations.store.folders import RunFolder
from ablations.store.migrations import read_setup
from ablations.store.sources import kept_reference
from ablations.store.store import Store
from ablations.tasks.abilities import Model, Serves
from ablations.tasks.registry import loaded_task_of
from lightning_modules.errors import InputError


def open_model(store: Store, folder: RunFolder) -> Model:
    """With the source that it was trained from, whatever has been edited since."""
    name, record = folder.path.name, folder.record()
    if record and record.status != "finished":
        raise InputError(f"The run {name} has no weights: {record.status}, {record.cause}.")
    if damaged := folder.training.damaged():
        raise InputError(f"{damaged[0]} is missing or damaged. `ablate run` makes it again.")
    setup = read_setup(read_json(folder.path / "config.json"))
    if not folder.training.can_be_scored():
        raise InputError(
            f"{folder.training.weights} was removed. `ablate run --retrain` trains anew."
        )
    kept = {
        reference: kept_reference(store, hashed) or reference
        for reference, hashed in setup.plugins.items()
        if present_fingerprint(reference) != hashed
    }
    config = {key: kept.get(x, x) if isinstance(x, str) else x for key, x in setup.config.items()}
    plugins = {kept.get(reference, reference): x for reference, x in setup.plugins.items()}
    update = {"task": kept.get(setup.task, setup.task), "config": config, "plugins": plugins}
    if not isinstance(task := loaded_task_of(setup := setup.model_copy(update=update)), Serves):
        raise InputError(f"This run's task, {task.name}, has no model that ablate can call.")
    return task.open(setup, folder.training)
