"""A run's artifacts: its config, its outputs, and if it went wrong the end of its log."""

import json
import os
import re
from collections.abc import Callable, Sequence

from ablations.planning.entries import Entry
from ablations.records.plan import Setup
from ablations.redaction import Secrets
from ablations.store.folders import RunFolder
from ablations.tracking.mlflow.experiment import Experiment, Mirrored

Texts = Callable[[Setup, str], Sequence[tuple[str, str]]]
"""The sources and references of a split."""
LOG = "log.txt"
_LOG_BYTES, _LOG_LINES = 100_000, 200
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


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


def log_ending(folder: RunFolder, secrets: Secrets, experiment: Experiment, run: Mirrored) -> None:
    """Of what a script printed, or else of the worker's log."""
    paths = (folder.training.path / "output.txt", folder.training.log)
    text = ""
    if path := next((x for x in paths if x.is_file() and x.stat().st_size), None):
        with path.open("rb") as file:
            if file.seek(max(0, file.seek(0, os.SEEK_END) - _LOG_BYTES)):
                file.readline()  # half a secret would not be recognized
            text = _COLOUR.sub("", file.read().decode(errors="replace"))
    # A progress bar's line is shown as it was drawn last.
    lines = [x.rstrip("\r").rpartition("\r")[2] for x in secrets.hide_in_file(text).split("\n")]
    ending = "\n".join(lines[-_LOG_LINES - 1 :])
    experiment.client.log_text(run.id, ending or "The run printed nothing.\n", LOG)


def _beside(given: Sequence[tuple[str, str]], outputs: Sequence[str]) -> str:
    """As lines, because MLflow's tables cut each cell after a few words."""
    return "\n".join(
        f"{number}\nsource     {source}\nreference  {reference}\noutput     {output}\n"
        for number, ((source, reference), output) in enumerate(zip(given, outputs, strict=True), 1)
    )
