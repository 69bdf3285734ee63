"""What can be known to be wrong with a command before it runs."""

import os
import re
import shutil
from pathlib import Path

from ablations.records.plan import Setup
from ablations.tasks.abilities import Finding
from ablations.tasks.command.declarations import unknown_arguments
from ablations.tasks.command.environment import search_path
from ablations.tasks.project import revisions, sources
from ablations.tasks.project.imports import SCRIPTS
from ablations.tasks.project.isolation import study_folder
from lightning_modules.errors import SettingError

_UNSEEDED = (
    "the command has no {seed}, and its files never read ABLATE_SEED. If a Python program fixes "
    "its seed in its source, add 'reseed: true'"
)


def require_program(setup: Setup, cache: Path) -> None:
    identity, here = setup.training_identity, study_folder(setup)
    place, words = here, [x.replace(sources.mark("here"), str(here)) for x in identity["words"]]
    if "tree" in identity:
        place = revisions.export_folder(cache, identity["tree"]) / identity["in"]
    program = str(place / words[0]) if "/" in words[0] else words[0]
    if "\0" in program or not shutil.which(program, path=search_path()):
        where = "an executable file" if "/" in words[0] else "on the PATH"
        raise SettingError(f"the command's program, {words[0]}, is not {where}.", "command")
    for script in words[1:2]:
        is_script = re.fullmatch(r"[^\0\s]+", script) and script.endswith((".py", *SCRIPTS))
        if is_script and not os.path.exists(place / script):  # noqa: PTH110
            raise SettingError(f"there is no file {script} in {here}.", "command")


def warnings_about(setup: Setup) -> list[Finding]:
    identity, here = setup.training_identity, study_folder(setup)
    if "tree" in identity:  # its files are not listed
        return [Finding("seed")]
    texts = {x: sources.text_of(here / x) for x in identity["files"] if _is_small(here / x)}
    words = " ".join(identity["words"])
    is_told = sources.mark("seed") in words or any(
        "ABLATE_SEED" in x for x in (words, *texts.values())
    )
    seed = Finding("seed", None if is_told or "reseed" in identity else _UNSEEDED, fatal=False)
    script = next(
        (texts.get(os.path.normpath(x)) for x in identity["words"] if x.endswith(".py")), None
    )
    # One that stands in the command, as {args.NAME}, need not be an option's name.
    command = " ".join(setup.config["command"])
    names = [x[5:] for x in setup.config if x.startswith("args.") and f"{{{x}}}" not in command]
    unknown = " ".join(unknown_arguments(names, [script, *texts.values()])) if script else ""
    return [seed, Finding("arguments", unknown.rstrip(".") or None, fatal=False)]


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= sources.SMALL_FILE_BYTES
