"""`ablate import`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from ablations.cli import options
from ablations.cli.output import say


def import_study(
    file: Annotated[Path, Argument(metavar="FILE", help="What `ablate export` wrote.")],
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Merge an export into the store. None of its code is run."""
    from ablations.store.archive.reader import unpack
    from ablations.store.store import Store
    from ablations.tasks.registry import is_known
    from lightning_modules.data.readers.records import counted

    found = unpack(Store(store), file, is_known)
    known = f", and {found.known:,} that the store had already" * bool(found.known)
    say(f"Imported {found.plan.title}: {counted(found.added, 'new run')}{known}.")
    flag = options.store_flag(store)
    say(f"To read it: ablate table {shlex.quote(found.plan.title)}{flag}")
    if found.project:
        say(f"Its study file and code are in {found.project}. Read them before you run them.")
    if names := ", ".join(found.incomplete):
        say(f"To extend it, get the originals of these from its author: {names}.")
    say(f"To resume: {found.plan.command}{flag}")
