"""`ablate attention`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ablations.cli import options
from ablations.cli.output import say, write_file
from lightning_modules.data.text import normalize
from lightning_modules.errors import InputError


def attention(
    run: options.Run,
    text: Annotated[str, Argument(metavar="TEXT", help="A source sentence, or a prompt.")],
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help=".html is a page to explore. Also .png, .pdf, .svg or .json.",
        ),
    ] = Path("attention.png"),
    beside: Annotated[
        str | None, Option(metavar="RUN", help="A second run for the page, shown beside the first.")
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Draw the attention of every site, layer and head on one sentence."""
    from ablations.report.attention.maps import numbered, save_maps
    from ablations.report.attention.page import render_attention
    from ablations.store.store import Store
    from ablations.workflows.finished_runs import attend, load_run

    kind = output.suffix.lower()
    if kind not in (".png", ".pdf", ".svg", ".html", ".json"):
        raise InputError(f"-o {output}: the name must end in .png, .pdf, .svg, .html or .json.")
    if beside is not None and kind != ".html":
        raise InputError("--beside needs the page: add -o attention.html.")
    _require_showable(text, on_page=kind == ".html")
    if kind == ".html":
        runs = [attend(Store(store), x, text) for x in (run, beside) if x is not None]
        write_file(output, render_attention(text, runs))
        return
    maps = load_run(Store(store), run).attention(text)
    if kind == ".json":
        listed = [{**vars(x), "layer": n, "weights": x.weights.tolist()} for n, x in numbered(maps)]
        write_file(output, json.dumps(listed))
    else:
        output.parent.mkdir(parents=True, exist_ok=True)
        save_maps(maps, output)
        say(f"Wrote {output}. For a page that shows one map at a time: -o attention.html")


def _require_showable(text: str, on_page: bool) -> None:
    from ablations.report.attention.page import MOST_WORDS
    from ablations.report.attention.words import count_words

    if any("\ud800" <= character <= "\udfff" for character in text):
        raise InputError("TEXT is not UTF-8.")
    if not (words := count_words(normalize(text))):
        raise InputError("TEXT is empty. Give a sentence, in quotes.")
    if on_page and words > MOST_WORDS:
        raise InputError(f"TEXT has {words:,} words and signs, but the page takes {MOST_WORDS}.")
