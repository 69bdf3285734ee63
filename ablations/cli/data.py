"""`ablate data`: checks a corpus, or prints its pairs."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ablations.cli import options
from lightning_modules.errors import InputError

if TYPE_CHECKING:
    from lightning_modules.data.audit import Audit
    from lightning_modules.data.origin import Origin

_SetName = Annotated[
    str | None, Option(metavar="NAME", help="The set for this split, where names don't tell.")
]


def data(
    path: Annotated[Path, Argument(metavar="PATH", help="A corpus: a folder or one file.")],
    languages: options.Languages = None,
    dump: Annotated[
        bool, Option("--dump", help="Print each usable pair as a line of JSON instead.")
    ] = False,
    format_: Annotated[
        Literal["text", "json"],
        Option("--format", case_sensitive=False, help="How to print the report."),
    ] = "text",
    train: _SetName = None,
    valid: _SetName = None,
    test: _SetName = None,
    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Of the files that are not UTF-8.")
    ] = None,
) -> None:
    """Check a corpus: what is kept and dropped, lengths, overlap and alignment."""
    from pydantic import ValidationError

    from lightning_modules.data.config import DataConfig
    from lightning_modules.data.origin import locate

    settings = {
        "languages": languages,
        "train": train,
        "valid": valid,
        "test": test,
        "encoding": encoding,
    }
    try:
        config = DataConfig.model_validate({"path": str(path.expanduser()), **settings})
    except ValidationError as errors:
        if errors.errors()[0]["loc"] == ("encoding",):
            raise InputError(f"--encoding {encoding} is no encoding, such as cp1252.") from None
        raise InputError(
            f"--languages must be two languages, such as en-de or pt-BR,en, not {languages!r}."
        ) from None
    origin = locate(config)
    if dump:
        _dump(origin)
    else:
        from lightning_modules.data.audit import audit_corpus

        audit = audit_corpus(origin)
        text = json.dumps(asdict(audit), indent=2) if format_ == "json" else "\n".join(_text(audit))
        encoding = sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "backslashreplace").decode(encoding))
    for note in origin.reading.notes:
        print(_wrapped(note), file=sys.stderr)


def _dump(origin: "Origin") -> None:
    from lightning_modules.data.usable_pairs import usable_pairs

    # A fault may show only at a file's end, and pairs printed before it could be shifted.
    for part in origin.parts:
        for _ in usable_pairs(part, origin.reading):
            pass
    escape = (sys.stdout.encoding or "").lower() != "utf-8"
    for part in origin.parts:
        for _, source, target in usable_pairs(part, origin.reading):
            pair = {"split": part.split, "source": source, "target": target}
            print(json.dumps(pair, ensure_ascii=escape))


def _text(audit: "Audit") -> Iterator[str]:
    source, target = audit.languages
    yield f"{audit.name}: {source} to {target}"
    for name, split in audit.splits.items():
        files = split.files if len(split.files) < 4 else [split.files[0], "…", split.files[-1]]
        yield ""
        yield _wrapped(f"{name}: {', '.join(files)}")
        yield f"  pairs: {split.pairs:,} kept, {split.dropped:,} dropped"
        if split.sources_in_train is not None:
            yield (
                f"  also in train: {split.sources_in_train:,} of the sources, "
                f"{split.pairs_in_train:,} with the same target"
            )
        if split.length_correlation is not None:
            yield f"  correlation of the sides' lengths: {split.length_correlation:.2f}"
        ranks = ["max" if rank == 100 else f"{rank}%" for rank in split.source_words]
        rows = [("in words", ranks), (source, split.source_words.values())]
        for label, cells in [*rows, (target, split.target_words.values())]:
            yield f"  {label:<10}" + "".join(f"{cell:>7}" for cell in cells)
        for finding in split.findings:
            place = f"{finding.file}: " if len(split.files) > 1 else ""
            yield _wrapped(f"! {place}{finding.message}", indent="  ")
    if "train" not in audit.splits:
        yield "\nThere is no training split. A study needs one: name it with data.train."
    elif "valid" not in audit.splits:
        yield "\nThere is no validation split. A study holds out a seeded one from train."


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text,
        shutil.get_terminal_size().columns,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
