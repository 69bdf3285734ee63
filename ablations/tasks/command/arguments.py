"""From a command and a variant's `args.*` to the program's arguments. No shell ever sees them."""

import ast
import json
import re
import shlex
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from ablations.records.numerals import Numeral, typed_text
from ablations.records.validation import suggestion
from ablations.tasks.command.options import Option
from ablations.tasks.contract import Config
from ablations.tasks.project.sources import mark
from lightning_modules.errors import SettingError

LATE = ("seed", "folder", "here")
"""The placeholders that only a run can fill."""
_PLACEHOLDER = re.compile(r"(?<!\$)\{(args\.[^\s{}]+|\w+)\}")
_LATE_IN_A_VALUE = re.compile(r"\{(\{(?:seed|folder|here)\})\}|(?<!\$)\{(seed|folder|here)\}")
_SURELY_A_NUMBER = re.compile(
    r"[-+]?(0?\.\d+|(0|[1-9]\d*)(\.0*|\.\d*[1-9])?|[1-9]\d{0,2}(_\d{3})+|[\d.]+[eE][-+]?\d{1,2})"
)
_SHELL_SYNTAX = re.compile(r"&&?|\|[|&]?|;|<|[12&]?>.*")


def is_surely_a_number(text: str) -> bool:
    """Not 1.10, 007 or 2024_01, which may be a version, a name or a date."""
    return bool(_SURELY_A_NUMBER.fullmatch(text))


def split_command(command: Any) -> list[str]:
    if isinstance(command, list):
        if any(isinstance(word, dict | list) or word is None for word in command):
            cause = "each word of the command must be text; in a list, quote '{seed}'."
            raise SettingError(cause, "command")
        words = [Numeral(x) if (x := typed_text(word)) else _plain(word) for word in command]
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


def joined_command(words: Iterable[str]) -> str:
    """For a shell or `split_command`, with fewer quotes than shlex would write."""

    def quoted(word: str) -> str:
        if re.fullmatch(r"([\w@%+=:,./-]|\{\w+\})+", word):
            return word
        return (
            f'"{word}"' if "'" in word and not re.search(r'["$`\\!]', word) else shlex.quote(word)
        )

    return " ".join(map(quoted, words))


def template(
    config: Config, option_of: Callable[[str], Option] = lambda _: Option(()), as_typed: bool = True
) -> list[str]:
    """The program and all its arguments, with a mark for each late placeholder.

    Without `as_typed`, for an id, a number has one spelling wherever it is surely meant as one.
    """

    def prepared(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [prepared(key, x) for x in value]
        if isinstance(value, Numeral) or typed_text(value):
            text = Numeral(typed_text(value) or value)
            kind = option_of(_option(key.removeprefix("args."))).kind
            is_number = kind is float or (kind is not str and is_surely_a_number(text))
            return text.number if is_number and not as_typed else text
        if isinstance(value, str):
            marked = _LATE_IN_A_VALUE.sub(lambda found: found[1] or mark(found[2]), value)
            return Numeral(marked) if marked == mark("seed") else marked
        return value

    keys = sorted(key for key in config if key.startswith("args."))
    given = {key: prepared(key, config[key]) for key in keys}
    style, used = config["arguments"], set()
    for key in keys if style == "python" else ():
        # nanoGPT refuses 0 where its default is 0.0, and 6.0 where it is 12.
        default, value = option_of(_option(key.removeprefix("args."))).default, config[key]
        if isinstance(value, int | float) and not isinstance(value, bool):
            is_whole = not isinstance(value, int) and value.is_integer()
            if (type(default) is float and isinstance(value, int)) or (
                type(default) is int and is_whole
            ):
                given[key] = type(default)(value)

    def fill(before: str, found: re.Match[str]) -> str:
        name = found[1]
        if name in LATE:
            return mark(name)
        if style == "python" and name in given and isinstance(given[name], bool | list | None):
            used.add(name)
            return _as_literal(given[name])
        if given.get(name) is not None:
            used.add(name)
            if isinstance(given[name], bool):
                flag = found.string[: found.start()].removesuffix("=") or before
                return option_of(flag).values[given[name]]
            return _plain(given[name])
        hint = suggestion(name, [x for x in (*LATE, *given) if x != name])
        if name.startswith("args.") or hint:
            cause = f"the command has {{{name}}}, which is not set."
            raise SettingError(cause + (hint or " Set it under 'base:'."), "command", name)
        return found[0]

    words = [
        _plain(prepared("", word))
        if isinstance(word, Numeral)
        else _PLACEHOLDER.sub(partial(fill, before), word)
        for before, word in pairwise(["", *config["command"]])
    ]
    own_words = list(words)
    for key in (key for key in given if key not in used):
        name, value = key.removeprefix("args."), given[key]
        if isinstance(value, bool) and style in ("flags", "equals"):
            words += _as_switch(name, value, style, option_of(_option(name)), own_words)
        else:
            words += _STYLES[style](name, value)
    return words


def filled(words: Sequence[str], late: Mapping[str, str], style: str = "flags") -> list[str]:
    def fill(word: str) -> str:
        # Hydra's grammar needs quotes around a path, and an escape for a quote within it.
        is_quoted = style == "hydra" and re.fullmatch(r"[^=]*=[\['{].*", word, re.DOTALL)
        values = {k: x.replace("'", "\\'") for k, x in late.items()} if is_quoted else late
        return re.sub(mark(r"(\w+)"), lambda found: values[found[1]], word)

    return list(map(fill, words))


def _as_switch(
    name: str, is_on: bool, style: str, option: Option, command: Sequence[str]
) -> list[str]:
    flag = _option(name)
    if style == "equals":
        return _with_equals(name, option.values[is_on])
    if is_on:
        return [flag] if option.on is None else list(option.on)
    if flag in command and not option.off:
        cause = f"args.{name} is false, but the command itself has {flag}."
        raise SettingError(f"{cause} Move it to 'base:', as args.{name}: true.", f"args.{name}")
    if option.off is None:
        raise SettingError(
            f"args.{name} is false, but ablate cannot tell how to turn the program's {flag} off. "
            f"If it is off by default, write null to leave it out. Otherwise give the program's "
            f"own spelling, such as args.{name}: 'false' for `{flag} false`, or "
            f"args.no-{name.lstrip('-')}: true for `--no-{name.lstrip('-')}`.",
            f"args.{name}",
        )
    return list(option.off)


def _plain(value: Any) -> str:
    if isinstance(value, list):
        items = (x if isinstance(x, Numeral) else json.dumps(x, ensure_ascii=False) for x in value)
        # JSON would escape the marks of placeholders.
        return f"[{', '.join(items)}]".replace("\\u0000", "\0")
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _option(name: str) -> str:
    return name if name.startswith("-") else f"--{name}"


def _as_flag(name: str, value: Any) -> list[str]:
    if value is None:
        return []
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
    if isinstance(value, Numeral) or not isinstance(value, str):
        return _plain(value)
    is_word = re.fullmatch(r"[A-Za-z_/][\w./-]*", value, re.ASCII)
    if is_word and value.lower() not in ("true", "false", "null", "inf", "nan"):
        return value
    # Hydra reads a backslash as an escape only before a quote.
    escaped = re.sub(r"(\\*)('|\Z)", lambda x: 2 * x[1] + ("\\'" if x[2] else ""), value)
    return f"'{escaped}'"


def _as_override(name: str, value: Any) -> list[str]:
    return [f"{name}={_for_hydra(value)}"]


def _as_literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_literal, value))}]"
    # repr would escape the marks of placeholders.
    return value if isinstance(value, Numeral) else repr(value).replace("\\x00", "\0")


def _is_a_literal(text: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.literal_eval(re.sub(mark(r"\w+"), lambda x: "1" if "seed" in x[0] else "/x", text))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return False
    return True


def _for_python(name: str, value: Any) -> list[str]:
    """Such programs take what is no literal for text, so only text like `1e3` needs quotes."""
    is_bare = isinstance(value, str) and not _is_a_literal(value)
    return [f"{_option(name)}={value if is_bare else _as_literal(value)}"]


_STYLES = {
    "flags": _as_flag,
    "equals": _with_equals,
    "hydra": _as_override,
    "python": _for_python,
}
STYLES = tuple(_STYLES)
