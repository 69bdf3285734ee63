"""The text of the study that `ablate new --command` writes."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ablations.tasks.command.arguments import joined_command, split_command
from ablations.tasks.command.starter.command_line import CommandLine
from ablations.tasks.command.starter.metrics import metric_names
from lightning_modules.errors import InputError, SettingError

_WORTH_CHANGING = re.compile(r"(?i)width|hidden|layer|depth|(?<![a-z])lr$|learning.rate|dropout")
_MOST_SUGGESTIONS = 12


def _scalar(text: str) -> str:
    is_plain = re.fullmatch(r"(?ai)(?!(true|false|null)$)([a-z/]|\.+/)[\w./{}= -]*[\w}]", text)
    return text if is_plain else json.dumps(text, ensure_ascii=False)


def _number(value: Any) -> bool:
    return type(value) in (int, float)


def _seen_from(folder: Path, word: str) -> str:
    option, equals, path = word.rpartition("=")
    is_a_path = os.path.isfile(path) or ("/" in path and os.path.isdir(path))  # noqa: PTH112, PTH113
    if not is_a_path or Path(path).is_absolute() or folder.resolve() == Path.cwd():
        return word
    return option + equals + os.path.join(".", os.path.relpath(path, folder))  # noqa: PTH118


def starter_study(
    template: str, command: str, folder: Path, goal_of: Callable[[str], str | None]
) -> tuple[str, list[str]]:
    """And what could not be found. `folder` is the study's, where the command will run."""
    try:
        line = CommandLine(split_command(command))
    except SettingError as error:
        raise InputError(f"--command: {error}") from None
    line.add_what_it_needs_to_train()
    line.pass_the_seed()
    line.pass_the_folder()
    notes = [
        *line.notes,
        *(f"It needs a value for {x.name}: set args.{x.name}." for x in line.missing()),
    ]
    if not line.options:
        notes.insert(0, "Found none of its options. Name them yourself, as args.NAME.")
    if not (metrics := metric_names(line.texts, goal_of)):
        notes.append("Found no metric. Replace val_loss with the name that the program reports.")
    if folder.resolve() != Path.cwd():
        notes.append(f"It will run in {folder}, so relative paths in its source start there.")
    base = line.take_settings()
    defaults = {
        name: json.dumps(x.default)
        for name, x in line.options.items()
        if (_number(x.default) or isinstance(x.default, bool)) and not line.has_a_config_file
        if name not in base and not line.gives(name)
    }
    variants = list(_variants(line, base, defaults))
    others = sorted(defaults.keys() - base.keys(), key=lambda x: (not _WORTH_CHANGING.search(x), x))
    settings = [f"  args.{x}: {_scalar(y) if x in line.groups else y}" for x, y in base.items()]
    settings += [f"#  args.{x}: {defaults[x]}" for x in others[:_MOST_SUGGESTIONS]]
    words = (_seen_from(folder, x) for x in (*line.start, *line.arguments))
    parts = {
        "COMMAND": _scalar(joined_command(words)),
        "STYLE": line.style,
        "RESEED": "reseed: true" if line.reseed else "# reseed: true",
        "METRICS": ", ".join(f"{_scalar(x)}: {goal_of(x)}" for x in metrics or ["val_loss"]),
        "BASE": "\n".join(settings) or "#  args.lr: 1e-3",
        "VARIANTS": "\n".join(variants) or "#  wide: {args.width: 256}",
    }
    return re.sub(rf"\b({'|'.join(parts)})\b", lambda found: parts[found[0]], template), notes


def _variants(
    line: CommandLine, base: dict[str, str], defaults: Mapping[str, str]
) -> Iterator[str]:
    """A group's other choices, or else a number doubled. `base` gets the value that they change."""
    groups = {name: x for name, x in line.groups.items() if len(x) > 1}
    for n, (group, (chosen, *choices)) in enumerate(groups.items()):
        base.setdefault(group, chosen)
        for choice in choices:
            variant = f"  {_scalar(f'{group} {choice}')}: {{args.{group}: {_scalar(choice)}}}"
            yield f"#{variant}" if n else variant
    values = {**base, **defaults}
    numbers = [name for name, x in values.items() if re.match(r"[0.]*[1-9]", x)]
    if numbers and not groups:
        name = next(filter(_WORTH_CHANGING.search, numbers), numbers[0])
        base[name] = values[name]
        yield f"  double {name}: {{args.{name}: {{times: 2}}}}"
