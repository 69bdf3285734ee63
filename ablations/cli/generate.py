"""`ablate generate`."""

import math
import sys
from typing import Annotated

from typer import Argument, Option

from ablations.cli import options
from lightning_modules.errors import InputError


def generate(
    run: options.Run,
    prompt: Annotated[str, Argument(metavar="PROMPT", help="The text to continue.")] = "",
    tokens: Annotated[int, Option(min=1, max=100_000, help="How many tokens to write.")] = 100,
    temperature: Annotated[float, Option(min=0, help="0 takes the likeliest token.")] = 0.8,
    seed: Annotated[int, Option(min=0, max=2**63 - 1, help="Another gives another sample.")] = 0,
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Sample text from a finished language model."""
    from ablations.store.store import Store
    from ablations.workflows.finished_runs import load_run

    if not math.isfinite(temperature):
        raise InputError(f"--temperature is {temperature}, but it must be a number such as 0.8.")
    if prompt.encode(errors="ignore").decode() != prompt:
        raise InputError("The prompt is not UTF-8.")
    write = getattr(load_run(Store(store), run), "generate", None)
    if write is None:
        raise InputError(f"The run {run} is not a language model. Try `ablate translate`.")
    text = prompt + write(prompt, tokens, temperature, seed)
    # A model can write any byte, and a terminal would act on some.
    shown = "".join(x if x.isprintable() or x.isspace() else "\ufffd" for x in text)
    sys.stdout.buffer.write(f"{shown}\n".encode())
