"""The data that a module reads, which its id does not cover."""

import contextlib
from pathlib import Path

from ablations.records.plan import Setup
from ablations.store.contents import Contents
from ablations.store.folders import TrainingFolder
from ablations.tasks.common_paths import as_input, names_an_output, watching


def watching_data(
    setup: Setup, folder: TrainingFolder
) -> contextlib.AbstractContextManager[dict[str, str]]:
    """Around a run: records the files and folders that the constructors' arguments name."""
    values = [
        (key, x)
        for key, value in setup.config.items()
        if key.startswith(("module.", "datamodule.")) and not names_an_output(key)
        for x in (value if isinstance(value, list) else [value])
    ]
    names = {as_input(x, Path.cwd()) for _, x in values if isinstance(x, str)}
    data = [name for name in names if name and "\0" not in name]
    # They are shared, since a DataModule downloads and prepares its data in place.
    return watching(Contents(folder.path.parent.parent, Path.cwd()), data, shared=data)
