"""The options that a Python program declares, from its source. None of it is run."""

import ast
import contextlib
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

_UNKNOWN = object()
_ABSL_NUMBERS = ("DEFINE_float", "DEFINE_integer")
BOOL_PARSERS = re.compile(r"\b(HfArgumentParser|TrlParser|jsonargparse|LightningCLI)\b")
"""They take `--name true` and `--name false` for each switch, also their libraries' own."""

Words = tuple[str, ...]


@dataclass(frozen=True)
class Option:
    off: Words | None = None
    """The words that turn it off: none if it is off by default. None if that is not known."""
    on: Words | None = None
    """The words that turn it on, if it takes a value."""
    kind: type | None = None
    """`float` for any number, or `str`."""
    values: tuple[str, str] = ("false", "true")
    """How it spells them, if it takes a value."""
    default: Any = None
    """Of a global variable that the option replaces."""


def _constant(node: ast.expr | None, default: Any = None) -> Any:
    if node is None:
        return default
    return node.value if isinstance(node, ast.Constant) else _UNKNOWN


def last_name(node: ast.expr | None) -> str:
    return ast.unparse(node).rpartition(".")[2] if node else ""


def _destination(flag: str) -> str:
    return flag.lstrip("-").replace("-", "_")


def nodes_of(texts: Iterable[str]) -> list[ast.AST]:
    nodes: list[ast.AST] = []
    for text in texts:
        with (
            contextlib.suppress(SyntaxError, ValueError, RecursionError),  # a newer Python's
            warnings.catch_warnings(action="ignore"),
        ):
            nodes += ast.walk(ast.parse(text))
    return nodes


def _global_constants(nodes: Iterable[ast.AST]) -> dict[str, Any]:
    """The first value of each, unless the files disagree on its type."""
    values = defaultdict(list)
    for node in (x for module in nodes if isinstance(module, ast.Module) for x in module.body):
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant):
            values[ast.unparse(node.targets[0])].append(node.value.value)
    return {name: x[0] for name, x in values.items() if len(set(map(type, x))) == 1}


class Options:
    def __init__(self, texts: Iterable[str]) -> None:
        texts = list(texts)
        self._text, self._nodes = "\n".join(texts), nodes_of(texts)
        self._globals = _global_constants(self._nodes) if "globals()" in self._text else {}
        self._calls = [node for node in self._nodes if isinstance(node, ast.Call)]

    def named(self, flag: str) -> Option:
        """Nothing is known of one that is declared in two ways."""
        readers = (self._argparse, self._click, self._absl, self._annotated)
        found = next(filter(None, (set(reader(flag)) for reader in readers)), set())
        if not found and flag[2:] in self._globals:
            return Option(default=self._globals[flag[2:]])
        if not found and BOOL_PARSERS.search(self._text):
            return Option((flag, "false"))
        if not found and re.search(rf"""["']{re.escape(flag)}["'] +in +sys\.argv""", self._text):
            return Option(())
        return found.pop() if len(found) == 1 else Option()

    def _declarations(self, *functions: str) -> Iterator[tuple[list[str], dict[str, ast.expr]]]:
        for call in self._calls:
            if last_name(call.func) in functions:
                names = [x for x in map(_constant, call.args) if isinstance(x, str)]
                yield names, {x.arg or "**": x.value for x in call.keywords}

    def _argparse(self, flag: str) -> Iterator[Option]:
        declared = list(self._declarations("add_argument", "add_option"))
        own = [keywords for names, keywords in declared if flag in names]
        name = _destination(flag)
        target = next((_constant(x["dest"]) for x in own if "dest" in x), name)
        opposites = [
            names[-1]
            for names, keywords in declared
            if names and flag not in names and _turns_off(target, names, keywords)
        ]
        defaults = [x for _, x in self._declarations("set_defaults") if {target, "**"} & set(x)]
        for keywords in own:
            action = _constant(keywords.get("action"))
            default = _constant(keywords.get("default"), False if action == "store_true" else None)
            default = _constant(defaults[-1].get(target), _UNKNOWN) if defaults else default
            is_off = default == 0
            if "**" in keywords:
                yield Option()
            elif "BooleanOptionalAction" in last_name(keywords.get("action")):
                yield Option(() if is_off else (f"--no-{flag[2:]}",))
            elif action == "store_true":
                # Of two options with one destination, the first gives it its default.
                if opposites and not defaults and not _is_first(declared, flag, opposites[0]):
                    is_off = False
                yield Option(() if is_off else (opposites[0],) if opposites else None)
            elif action in ("store_false", "store_const", "count"):
                # `--no-cuda` is a switch like any other; `--cuda` here would mean its opposite.
                yield Option(None if action == "store_false" and target == name else ())
            else:
                yield self._with_a_value(flag, keywords, is_off)
        if not own and opposites:
            yield Option((opposites[0],), ())

    def _with_a_value(self, flag: str, keywords: dict[str, ast.expr], is_off: bool) -> Option:
        converter = last_name(keywords.get("type"))
        kind = {"float": float, "int": float, "str": str}.get(converter)
        if not (spellings := self._spellings(keywords)):
            return Option(() if is_off else None, kind=kind)
        off, on = ((flag, text) for text in spellings)
        may_stand_alone = _constant(keywords.get("nargs")) == "?"
        return Option(() if is_off else off, None if may_stand_alone else on, kind, spellings)

    def _spellings(self, keywords: dict[str, ast.expr]) -> tuple[str, str] | None:
        """Of false and true, as the option's `type` or `choices` understands them."""
        name = last_name(keywords.get("type"))
        if name in ("bool", "int"):  # to `bool`, the text `false` is true
            return ("", "true") if name == "bool" else ("0", "1")
        nodes: list[ast.AST] = [keywords[x] for x in ("type", "choices") if x in keywords]
        nodes += [x for x in self._nodes if isinstance(x, ast.FunctionDef) and x.name == name]
        source = " ".join(map(ast.unparse, nodes))
        if re.search(r"'(true|false)'|str_?(to|2)_?bool\(|json\.loads", source):
            return "false", "true"
        if re.search(r"'(True|False)'|eval\b", source):
            return "False", "True"
        return ("false", "true") if re.fullmatch(r"str(ing)?_?(to|2)_?bool", name) else None

    def _click(self, flag: str) -> Iterator[Option]:
        for names, keywords in self._declarations("option"):
            default = _constant(keywords.get("default"), False)
            for first, _, second in (name.replace(" ", "").partition("/") for name in names):
                if first != flag:
                    continue
                is_flag = second or _constant(keywords.get("is_flag"))
                converter = last_name(keywords.get("type")).lower() or type(default).__name__
                if is_flag:
                    yield Option(() if default is False else (second,) if second else None)
                elif converter == "bool" and ("type" in keywords or "default" in keywords):
                    yield Option(() if default is False else (flag, "false"), (flag, "true"))
                else:
                    yield Option(kind={"float": float, "int": float, "str": str}.get(converter))

    def _absl(self, flag: str) -> Iterator[Option]:
        for call in self._calls:
            function, given = last_name(call.func), list(map(_constant, call.args))
            if function.startswith("DEFINE_bool") and given[:1] == [flag[2:]]:
                yield Option(() if given[1:2] == [False] else (f"--no{flag[2:]}",))
            elif function in _ABSL_NUMBERS and given[:1] == [flag[2:]]:
                yield Option(kind=float)

    def _annotated(self, flag: str) -> Iterator[Option]:
        """A function's parameter or a dataclass's field, for a library that makes them options."""
        values = Option().values
        if BOOL_PARSERS.search(self._text):
            off: Words = (flag, "false")
        elif re.search(r"\b(typer|tyro)\b", self._text):
            off = (f"--no-{flag[2:]}",)
        elif re.search(r"\bfire\.Fire\b", self._text):
            off, values = (f"{flag}=False",), ("False", "True")
        else:
            return
        for annotation, value in self._parameters(_destination(flag)):
            declared = f"{ast.unparse(annotation) if annotation else ''} {ast.unparse(value)}"
            if isinstance(value, ast.Call):
                given = {x.arg: x.value for x in value.keywords}
                value = given.get("default", value.args[0] if value.args else value)
            own = re.search(rf"'{re.escape(flag)} ?(?:/ ?(-[\w-]+))?'", declared)
            if _constant(value) is False:
                yield Option((), values=values)
            elif _constant(value) is True or re.search(r"\bbool\b", declared):
                yield Option(off if own is None else (own[1],) if own[1] else None, values=values)

    def _parameters(self, name: str) -> Iterator[tuple[ast.expr | None, ast.expr]]:
        for node in self._nodes:
            if isinstance(node, ast.AnnAssign) and node.value and last_name(node.target) == name:
                yield node.annotation, node.value
            elif isinstance(node, ast.arguments):
                positional = zip(reversed(node.args), reversed(node.defaults), strict=False)
                pairs = [*positional, *zip(node.kwonlyargs, node.kw_defaults, strict=True)]
                yield from ((x.annotation, value) for x, value in pairs if x.arg == name and value)


def _turns_off(target: str, names: list[str], keywords: dict[str, ast.expr]) -> bool:
    action = _constant(keywords.get("action"))
    if "dest" in keywords:
        return bool(action == "store_false" and _constant(keywords["dest"]) == target)
    is_negation = any(_destination(name) in (f"no_{target}", f"no{target}") for name in names)
    return action in ("store_true", "store_false") and is_negation


def _is_first(declared: list[tuple[list[str], dict[str, ast.expr]]], flag: str, other: str) -> bool:
    return flag in next(names for names, _ in declared if flag in names or other in names)
