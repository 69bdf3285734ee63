"""MLflow's ids for our runs. They are kept in the store, so finding one needs no server."""

from collections.abc import Mapping
from pathlib import Path

from ablations.store.folders import RunFolder
from ablations.store.store import Store
from lightning_modules.errors import InputError

_SHORTEST_PREFIX = 6
"""Anything shorter may be the start of several of our own ids."""


def _path(store: Store) -> Path:
    return store.root / "mlflow-ids.txt"


def read_aliases(store: Store) -> dict[str, str]:
    """Ours, by MLflow's."""
    text = _path(store).read_text(errors="replace") if _path(store).exists() else ""
    # A line without its full stop was cut short.
    pairs = (line[:-1].partition(" ") for line in text.splitlines() if line.endswith("."))
    return {alias: ours for alias, _, ours in pairs}


def add_aliases(store: Store, aliases: Mapping[str, str]) -> None:
    """Call it under the trackers' lock."""
    if aliases:
        with _path(store).open("a") as file:
            file.writelines(f"\n{alias} {ours}." for alias, ours in aliases.items())


def find_run(store: Store, prefix: str) -> RunFolder:
    """By the start of our id, of its training's, or of its Run ID in MLflow."""
    try:
        return store.find_run(prefix)
    except InputError:
        wanted = prefix.strip().lower()
        found = {ours for alias, ours in read_aliases(store).items() if alias.startswith(wanted)}
        if len(found) != 1 or len(wanted) < _SHORTEST_PREFIX:
            raise
        return store.find_run(found.pop())
