"""From a command and a row's `args.*` to the program's arguments. No shell ever sees them."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ablations.records.validation import suggestion
from ablations.tasks.contract import Config
from lightning_modules.errors import SettingError

LATE = ("seed", "folder", "here")
"""The placeholders that only a run can fill."""
_PLACEHOLDER = re.compile(r"(?<!\$)\{(args\.[^\s{}]+|\w+)\}")
_SHELL_SYNTAX = re.compile(r"&&?|\|[|&]?|;|<|[12&]?>.*")


def mark(name: str) -> str:
    """No argument can hold a zero byte, so no value can pass for this."""
    return f"\0{name}\0"


def split_command(command: Any) -> list[str]:
    if isinstance(command, list):
        if any(isinstance(word, dict | list) or word is None for word in command):
            cause = "each word of the command must be text; in a list, quote '{seed}'."
            raise SettingError(cause, "command")
        words = list(map(_plain, command))
    elif isinstance(command, str):
        line = command.replace("\\\n", " ")
        try:
            words = shlex.split(line)
        except ValueError as error:
            raise SettingError(f"the command cannot be split: {error}.", "command") from None
        unquoted = re.sub(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", "_", line).split()
        if syntax := next(filter(_SHELL_SYNTAX.fullmatch, unquoted), None):
            cause = f"the command is not given to a shell, so '{syntax}' has no meaning in it."
            raise SettingError(f"{cause} Put such a line in a script.", "command")
    else:
        words = []
    if not words or not words[0]:
        raise SettingError("the command must be a line or a list of words.", "command")
    if re.match(r"\w+=", words[0]):
        cause = f"the command is not given to a shell. Begin it with: env {words[0]}"
        raise SettingError(cause, "command")
    return words


def template(config: Config) -> list[str]:
    """The program and all its arguments, with a mark for each late placeholder."""
    given = {key: x for key, x in sorted(config.items()) if key.startswith("args.")}
    used = set()

    def fill(found: re.Match[str]) -> str:
        name = found[1]
        if name in LATE:
            return mark(name)
        if given.get(name) is not None:
            used.add(name)
            return _plain(given[name])
        hint = suggestion(name, [x for x in (*LATE, *given) if x != name])
        if name.startswith("args.") or hint:
            cause = f"the command has {{{name}}}, which is not set."
            raise SettingError(cause + (hint or " Set it under 'base:'."), "command", name)
        return found[0]

    words = [_PLACEHOLDER.sub(fill, word) for word in config["command"]]
    append = _STYLES[config["arguments"]]
    unused = ((key.removeprefix("args."), x) for key, x in given.items() if key not in used)
    return [*words, *(word for name, value in unused for word in append(name, value))]


def filled(words: Sequence[str], late: Mapping[str, str]) -> list[str]:
    return [re.sub(mark(r"(\w+)"), lambda found: late[found[1]], word) for word in words]


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _option(name: str) -> str:
    return name if name.startswith("-") else f"--{name}"


def _as_flag(name: str, value: Any) -> list[str]:
    if value is None or isinstance(value, bool):
        return [_option(name)] if value else []
    if isinstance(value, list):
        return [_option(name), *map(_plain, value)]
    # Alone, argparse would take `-1e-05` or `-x` for another option.
    if (text := _plain(value)).startswith("-") and not re.fullmatch(r"-\d*\.?\d+", text):
        return _with_equals(name, value)
    return [_option(name), text]


def _with_equals(name: str, value: Any) -> list[str]:
    return [] if value is None else [f"{_option(name)}={_plain(value)}"]


def _for_hydra(value: Any) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(_for_hydra, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_for_hydra(x)}" for key, x in value.items()) + "}"
    if not isinstance(value, str):
        return json.dumps(value)
    is_word = re.fullmatch(r"[A-Za-z_/][\w./-]*", value, re.ASCII)
    if is_word and value.lower() not in ("true", "false", "null", "inf", "nan"):
        return value
    # Hydra reads a backslash as an escape only before a quote.
    escaped = re.sub(r"(\\*)('|\Z)", lambda x: 2 * x[1] + "\\'" * bool(x[2]), value)
    return f"'{escaped}'"


def _as_override(name: str, value: Any) -> list[str]:
    return [f"{name}={_for_hydra(value)}"]


_STYLES = {
    "flags": _as_flag,
    "equals": _with_equals,
    "hydra": _as_override,
}
STYLES = tuple(_STYLES)
