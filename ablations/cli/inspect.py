"""`ablate translate` and `attention`."""

import itertools
import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ablations.cli import options
from ablations.cli.output import say, write_file
from lightning_modules.errors import InputError

_LINES_AT_ONCE = 2000


def translate(run: options.Run, store: options.Store = options.DEFAULT_STORE) -> None:
    """Translate standard input, line by line, with a finished run."""
    from ablations.store.store import Store
    from ablations.workflows.inspecting import load_run

    trained = load_run(Store(store), run)
    numbered = enumerate(sys.stdin.buffer, 1)
    while chunk := list(itertools.islice(numbered, 1 if sys.stdin.isatty() else _LINES_AT_ONCE)):
        outputs = trained.predict([_decoded(*line) for line in chunk])
        sys.stdout.buffer.write("".join(f"{output}\n" for output in outputs).encode())
        sys.stdout.buffer.flush()


def _decoded(number: int, line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        raise InputError(f"Standard input, line {number}: this is not UTF-8.") from None


def attention(
    run: options.Run,
    text: Annotated[str, Argument(metavar="TEXT", help="A source sentence.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help=".png, .pdf, .svg, .html or .json.")
    ] = Path("attention.png"),
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Draw the attention of every site, layer and head on one sentence."""
    from ablations.store.store import Store

    kind = output.suffix.lower()
    if kind not in (".png", ".pdf", ".svg", ".html", ".json"):
        raise InputError(f"-o {output}: the name must end in .png, .pdf, .svg, .html or .json.")
    from ablations.report.attention_maps import as_page, numbered, save_maps
    from ablations.workflows.inspecting import load_run

    maps = load_run(Store(store), run).attention(text)
    if kind == ".json":
        listed = [{**vars(x), "layer": n, "weights": x.weights.tolist()} for n, x in numbered(maps)]
        write_file(output, json.dumps(listed))
    elif kind == ".html":
        write_file(output, as_page(maps))
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        save_maps(maps, output)
        say(f"Wrote {output}")
