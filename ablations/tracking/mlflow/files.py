"""A run's artifacts: its config, and its outputs alone and beside what they should be."""

import json
from collections.abc import Callable, Sequence

from ablations.planning.entries import Entry
from ablations.records.plan import Setup
from ablations.store.folders import RunFolder
from ablations.tracking.mlflow.experiment import Experiment, Mirrored

Texts = Callable[[Setup, str], Sequence[tuple[str, str]]]
"""The sources and references of a split."""


def log_files(
    entry: Entry, folder: RunFolder, texts: Texts, experiment: Experiment, run: Mirrored
) -> None:
    client, config = experiment.client, {"seed": entry.run.seed, **entry.setup.config}
    client.log_text(run.id, json.dumps(config, indent=2), "config.json")
    for split in entry.setup.splits if folder.record() else ():
        if folder.outputs_file(split).exists():
            client.log_artifact(run.id, str(folder.outputs_file(split)))
            given, outputs = texts(entry.setup, split), folder.outputs(split)
            if len(given) == len(outputs):
                client.log_text(run.id, _beside(given, outputs), f"{split}-with-references.txt")


def _beside(given: Sequence[tuple[str, str]], outputs: Sequence[str]) -> str:
    """As lines, because MLflow's tables cut each cell after a few words."""
    return "\n".join(
        f"{number}\nsource     {source}\nreference  {reference}\noutput     {output}\n"
        for number, ((source, reference), output) in enumerate(zip(given, outputs, strict=True), 1)
    )
