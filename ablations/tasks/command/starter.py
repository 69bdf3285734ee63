"""A first study for a command, from what its script's source shows. The script is not run."""

import json
import os
import re
import shlex
from pathlib import Path

from ablations.tasks.command.arguments import split_command
from ablations.tasks.project.sources import SMALL_FILE_BYTES, named_files
from lightning_modules.errors import InputError, SettingError

_OPTION = re.compile(r"""add_argument\([^)]*?["']--([\w-]+)["']([^)]*)""")
_DEFAULT = re.compile(r"default\s*=\s*(\d[\d.]*(?:e-?\d+)?)\s*(?:,|$)")
_METRIC = re.compile(r"\bval(?:id)?[_/](loss|acc(?:uracy)?)\b")


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z./][\w./{}= -]*[\w}]", text, re.ASCII)
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def starter_study(template: str, command: str, folder: Path) -> str:
    """`folder` is the study's, where the command will run."""
    try:
        words = split_command(command)
    except SettingError as error:
        raise InputError(f"--command: {error}") from None
    files = (x for x in named_files(words, Path(), Path()) if x.stat().st_size < SMALL_FILE_BYTES)
    source = "\n".join(path.read_text(encoding="utf-8", errors="replace") for path in files)
    options, is_hydra = dict(_OPTION.findall(source)), "hydra.main" in source
    if folder.resolve() != Path.cwd():
        moved = (
            os.path.join(".", os.path.relpath(x, folder))  # noqa: PTH118
            if os.path.isfile(x) and not os.path.isabs(x)  # noqa: PTH113, PTH117
            else x
            for x in words
        )
        command = shlex.join(moved)
    if "seed" not in command.lower() and "ABLATE_SEED" not in source:
        if is_hydra:
            command += " ++seed={seed}"
        elif "seed" in options or not options:
            command += " --seed {seed}"
    numbers = {
        name: found[1]
        for name, rest in options.items()
        if (found := _DEFAULT.search(rest.strip()))
        and name != "seed"
        and f"--{name}" not in command
    }
    first = next((name for name, value in numbers.items() if re.search("[1-9]", value)), None)
    metric = _METRIC.search(source)
    parts = {
        "COMMAND": _scalar(command),
        "STYLE": "hydra" if is_hydra else "flags",
        "METRIC": f"{metric[0]}: {'min' if metric[1] == 'loss' else 'max'}"
        if metric
        else "val_loss: min",
        "BASE": "\n".join(f"  args.{x}: {y}" for x, y in numbers.items()) or "#  args.lr: 1e-3",
        "VARIANTS": f"  double {first}: {{args.{first}: {{times: 2}}}}"
        if first
        else "#  wide: {args.width: 256}",
    }
    return re.sub(rf"\b({'|'.join(parts)})\b", lambda found: parts[found[0]], template)
