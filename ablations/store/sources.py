"""The source that ids hashed, kept so that a run can be read and used after its file is edited."""

from collections.abc import Iterable
from pathlib import Path

from ablations.records.digest import digest
from ablations.records.plan import Setup
from ablations.store.files import read_json, write_bytes, write_json
from ablations.store.store import Store
from lightning_modules.plugins import fingerprint, sources


def source_folder(store: Store, hashed: str) -> Path:
    return store.root / "sources" / hashed.rpartition("@")[2]


def keep_sources(store: Store, setups: Iterable[Setup]) -> None:
    for reference, hashed in {pair for setup in setups for pair in setup.plugins.items()}:
        index = source_folder(store, hashed) / "index.json"
        if not index.exists() and fingerprint(reference) == hashed:
            files = {
                name.replace(".", "/") + "/__init__" * (path.stem == "__init__") + ".py": path
                for name, path in sources(reference).items()
            }
            for name, path in files.items():
                write_bytes(index.parent / name, path.read_bytes())
            write_json(index, list(files))


def kept_reference(store: Store, hashed: str) -> str | None:
    folder = source_folder(store, hashed)
    files = read_json(folder / "index.json")
    return f"{folder / files[0]}:{hashed.partition('@')[0]}" if files else None


def kept_files(store: Store, setup: Setup) -> dict[str, Path]:
    """Of an id that hashes plain `files`, those that are kept, by their paths from the study."""
    folder = source_folder(store, digest(setup.training_identity.get("files")))
    names = read_json(folder / "index.json") or []
    return {x.removeprefix("files/").replace("_parent/", "../"): folder / x for x in names}
