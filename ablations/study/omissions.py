"""`--without`: a study as if some of its variants had never been written."""

from collections.abc import Collection, Sequence
from typing import Any

from ablations.records.validation import suggestion
from ablations.study.schema import StudyFile
from lightning_modules.errors import InputError


def require_variants(names: Sequence[str], variants: Collection[str]) -> None:
    for name in names:
        if name not in variants:
            hint = suggestion(name, list(variants)) or " It takes those of variants, vary and grid."
            raise InputError(f"--without: there is no variant '{name}'.{hint}")


def without_variants(file: StudyFile, names: Sequence[str]) -> StudyFile:
    if not names:
        return file

    def others(rows: Collection[str]) -> list[str]:
        return [row for row in rows if row not in names]

    update: dict[str, Any] = {
        "variants": {name: file.variants[name] for name in others(file.variants)},
        "paper": {name: file.paper[name] for name in others(file.paper)},
        "groups": {heading: others(rows) for heading, rows in file.groups.items()},
    }
    for key in ("tune", "match"):
        if (section := getattr(file, key)) and section.rows:
            rows = others(section.rows)  # an empty list would mean all of them
            update[key] = section.model_copy(update={"rows": rows}) if rows else None
    return file.model_copy(update=update)
