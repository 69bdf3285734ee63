"""The source that a run's id hashed, for reading without running it."""

from ablations.records.plan import Setup
from lightning_modules.errors import InputError
from lightning_modules.plugins import fingerprint, sources

_texts: dict[str, list[str]] = {}


def source_texts(setup: Setup) -> list[str] | None:
    """None if a file has since been edited, moved or removed."""
    try:
        for reference, hashed in setup.plugins.items():
            if hashed not in _texts and fingerprint(reference) == hashed:
                _texts[hashed] = [
                    x.read_text("utf-8-sig", errors="replace") for x in sources(reference).values()
                ]
        return [text for hashed in setup.plugins.values() for text in _texts[hashed]]
    except (InputError, KeyError):
        return None


def source_text(setup: Setup) -> str | None:
    return None if (texts := source_texts(setup)) is None else "\n".join(texts)
