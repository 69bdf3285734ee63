"""Keeps secrets out of what is made to be shared: trackers, tables, reports and exports.

A secret is a password in a URI, or the value of a variable or an argument whose name ends in key,
token, secret or password.
"""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ablations.records.plan import Plan, PlannedRow, Setup

HIDDEN = "***"
_NAME = r"(?i:key|token|secret|password|passwd)"
_SECRET_NAME = re.compile(rf".*{_NAME}")
_URI_PASSWORD = re.compile(r"(://[^/:\s]*:)(?!\*\*\*@)(\S*)@")
_QUERY_PASSWORD = re.compile(rf"([?&;]\w*{_NAME}=)([^&\s'\"]+)")
_OPTION = re.compile(
    rf"(?<![\w-])(--?[\w.-]{{0,60}}{_NAME} +|[\w.-]{{0,60}}{_NAME}=)(['\"]?)([^\s'\"-][^\s'\"]*)"
)
_IN_JSON = re.compile(rf"""({_NAME}["']: *)(["'])([^"']+)""")
_ANY_SIGN = re.compile(r"key|token|secret|passw|://")
# In turn: `key = x`, `key: str = x`, `setdefault("KEY", x)` and `add_argument("--key", default=x)`.
_GIVES = (
    r"""["'\]]*[ \t]*(?:: *\w+ *=|[:=])[ \t]*"""
    r"""|["'], *(?=["'][^-])|["'],[^()]{0,200}?\bdefault *= *(?=["'])"""
)
_LITERAL = re.compile(
    rf"""(?<!\w)(\w{{0,60}}{_NAME}(?:{_GIVES}))(["']?)([^\s"',(){{}}\[\]<>$]{{4,}})"""
)
_BY_ITS_FORM = (
    r"\b(?:gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-)(?=[\w-]*\d)[\w-]{20,}|\bhf_[A-Za-z]{34}\b"
    r"|\bAKIA[A-Z\d]{16}\b|(?<=Bearer )[\w.~+/=-]{16,}"
)
"""The tokens of common services, whatever they are named."""
_SHORTEST = 4
"""A shorter value is hidden beside its name, but would match too much other text."""


def hide_passwords(text: str) -> str:
    """Of every URI in `text`."""
    text = _URI_PASSWORD.sub(rf"\1{HIDDEN}@", text)
    return re.sub(
        r"(?i)(password=)[^&\s]*", rf"\1{HIDDEN}", _QUERY_PASSWORD.sub(rf"\1{HIDDEN}", text)
    )


def is_secret(name: str, value: Any) -> bool:
    """A switch is none, nor is a size such as `d_key: 64`."""
    if isinstance(value, list):
        return any(is_secret(name, x) for x in value)
    is_text = isinstance(value, str) and not re.fullmatch(
        r"|\*{3}|true|false|\d{1,5}|\{.*\}", value
    )
    is_pin = isinstance(value, int) and len(str(value)) >= 6
    return (is_text or is_pin) and bool(_SECRET_NAME.fullmatch(name))


def hidden(name: str, value: Any) -> Any:
    """A setting's value, as others may see it."""
    if isinstance(value, Mapping):
        inner = (name if key == "choices" else key for key in value)
        return {key: hidden(own, value[key]) for key, own in zip(value, inner, strict=True)}
    if isinstance(value, list | tuple):
        names = (x if str(x).startswith("-") else name for x in ["", *value])
        return [hidden(own, x) for own, x in zip(names, value, strict=False)]
    if is_secret(name, value) and not str(value).startswith("--"):
        return HIDDEN
    if isinstance(value, str):
        return _IN_JSON.sub(_without_value, _OPTION.sub(_without_value, hide_passwords(value)))
    return value


def _without_value(option: re.Match[str]) -> str:
    is_harmless = re.fullmatch(r"(?i)true|false|null|\d{1,5}|[{$].*", option[3])
    return option[0] if is_harmless else f"{option[1]}{option[2]}{HIDDEN}"


def _values_in(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for before, x in zip(["", *value], value, strict=False):
            yield from _values_in(before if str(before).startswith("-") else name, x)
    elif is_secret(name, value) and not str(value).startswith("--"):
        yield str(value)
    elif isinstance(value, str):
        yield from (x[2] for uri in (_URI_PASSWORD, _QUERY_PASSWORD) for x in uri.finditer(value))
        named = (*_OPTION.finditer(value), *_IN_JSON.finditer(value))
        yield from (x[3] for x in named if _without_value(x) != x[0])


class Secrets:
    """The values themselves, for text in which they may stand without their names."""

    def __init__(self, settings: Iterable[tuple[str, Any]]) -> None:
        found = {x for name, value in settings for x in _values_in(name, value)}
        values = sorted((x for x in found if len(x) >= _SHORTEST), key=len, reverse=True)
        # A short one must be a whole word, or it would cut up others.
        each = (re.escape(x) if len(x) > 8 else rf"(?<!\w){re.escape(x)}(?!\w)" for x in values)
        self._pattern = re.compile("|".join([*each, _BY_ITS_FORM]))

    @classmethod
    def of(cls, setups: Iterable[Setup]) -> "Secrets":
        return cls([*os.environ.items(), *(x for setup in setups for x in setup.config.items())])

    def hide(self, text: str) -> str:
        return self._pattern.sub(HIDDEN, hide_passwords(text))

    def hide_in_file(self, text: str, is_code: bool = False) -> str:
        """Also a literal that the file itself assigns to a secret's name."""

        def literal(found: re.Match[str]) -> str:
            is_expression = is_code and not found[2]
            is_password = re.search(r"(?i)passw", found[1]) and found[3] not in ("null", "None")
            is_column = re.fullmatch(r"[a-z_./]+\d?", found[3]) and not re.search(
                r"(?i)api|auth|access|secret|passw", found[1]
            )
            is_harmless = is_expression or is_column or (len(found[3]) < 8 and not is_password)
            return found[0] if is_harmless else f"{found[1]}{found[2]}{HIDDEN}"

        if not _ANY_SIGN.search(text.lower()):
            return self._pattern.sub(HIDDEN, text)
        text = _LITERAL.sub(literal, self.hide(text))
        return text if is_code else _OPTION.sub(_without_value, text)

    def hide_in_study(self, text: str) -> str:
        """`***` without quotes would be no YAML."""
        named = re.compile(
            rf"""({_NAME}["']?:[ \t]+)(?!(?i:true|false|null)\b|\d{{1,5}}\b)[^\s"',\[{{}}#]+"""
        )
        text = named.sub(rf"\1{HIDDEN}", self.hide_in_file(text))
        text = re.sub(rf"""({_NAME}["']?:[ \t]*(["'])).*?\2""", rf"\1{HIDDEN}\2", text)
        return re.sub(
            r"(?m)(:[ \t]+|[\[,][ \t]*|^[ \t]*- )\*\*\*(?=[ \t]*([,\]}#]|$))", r"\1'***'", text
        )


def setup_without_secrets(setup: Setup) -> Setup:
    fields = ("config", "details", "data_label")
    update = {name: hidden("", getattr(setup, name)) for name in fields}
    identity = {x: y if x == "files" else hidden(x, y) for x, y in setup.training_identity.items()}
    return setup.model_copy(update=update | {"training_identity": identity})


def without_secrets(plan: Plan) -> Plan:
    """Its runs keep their ids."""
    secrets = Secrets.of(plan.setups())

    def shareable(number: int, row: PlannedRow) -> PlannedRow:
        name, changes = row.name, hidden("", row.changes)
        for key, value in row.changes.items():  # `vary` and `grid` name a variant by its values
            label = key.rpartition(".")[2]
            name = name.replace(f"{label} {value}", f"{label} {changes[key]}")
        update = {
            "name": name if name == row.name else f"{name} ({number})",
            "changes": changes,
            "tuned": hidden("", row.tuned),
            "cell": row.cell and [hidden(*x) for x in zip(plan.grid, row.cell, strict=False)],
            "trials": [x.model_copy(update={"params": hidden("", x.params)}) for x in row.trials],
        }
        return row.model_copy(update=update)

    words = shlex.split(plan.command)
    assignments = (word.partition("=") for word in words)
    command = [
        f"{x}={HIDDEN}" if is_secret(x, y) else hidden("", x + z + y) for x, z, y in assignments
    ]
    update = {
        "rows": [shareable(*x) for x in enumerate(plan.with_setups(setup_without_secrets).rows)],
        "included": {name: without_secrets(other) for name, other in plan.included.items()},
        "title": hide_passwords(plan.title),
        "grid": hidden("", plan.grid),
        "parent_changes": hidden("", plan.parent_changes),
        "tune": hidden("", plan.tune),
        "command": plan.command if command == words else shlex.join(command),
        "study_text": secrets.hide_in_study(plan.study_text),
        "warnings": list(map(secrets.hide, plan.warnings)),
    }
    return plan.model_copy(update=update)
