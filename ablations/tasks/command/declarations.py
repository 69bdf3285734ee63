"""All the options of a Python program, with their defaults, as far as its source lists them."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ablations.records.validation import suggestion
from ablations.tasks.command.options import BOOL_PARSERS, last_name, nodes_of

_OF_THE_TRAINER = {"seed": 42, "output_dir": None, "learning_rate": 5e-5}


class Declared(NamedTuple):
    name: str
    """Without its dashes."""
    default: Any = None
    is_required: bool = False


def literal(node: ast.expr | None) -> Any:
    try:
        return ast.literal_eval(node) if node else None
    except (ValueError, TypeError):
        return None


def calls_to(nodes: Iterable[ast.AST], *functions: str) -> list[ast.Call]:
    return [x for x in nodes if isinstance(x, ast.Call) and last_name(x.func) in functions]


def keyword(call: ast.Call, name: str, position: int | None = None) -> ast.expr | None:
    positional = call.args[position : position + 1] if position is not None else []
    return next(iter([*(x.value for x in call.keywords if x.arg == name), *positional]), None)


def evaluates_literals(text: str) -> bool:
    """As nanoGPT's configurator does, or Fire."""
    sets_globals = "sys.argv" in text and re.search(r"globals\(\)(\[\w+\] *=|\.update)", text)
    return bool(sets_globals or re.search(r"\bFire\(", text))


def declared_options(texts: Sequence[str]) -> dict[str, Declared]:
    """The first text is the script. Another file's own command line is not the program's."""
    nodes, text = nodes_of(texts[:1]), "\n".join(texts)
    own = _global_variables(nodes) if evaluates_literals(text) and "Fire(" not in text else []
    nodes += nodes_of(x for x in texts[1:] if not re.search(r"__name__ *== *.__main__", x))
    classes = [x for x in nodes_of(texts) if isinstance(x, ast.ClassDef)]
    readers = (_by_calls(nodes), _by_signatures(nodes, text), _by_classes(nodes, classes))
    found: dict[str, Declared] = {}
    for option in (*own, *(x for reader in readers for x in reader)):
        found.setdefault(option.name, option)
    return found


def _global_variables(nodes: Iterable[ast.AST]) -> list[Declared]:
    """Those that are set before the program reads its arguments."""
    for module in (x for x in nodes if isinstance(x, ast.Module)):
        reads = (re.search(r"\bexec\(|sys\.argv", ast.unparse(x)) for x in module.body)
        end = next((n for n, found in enumerate(reads) if found), None)
        assignments = (x for x in module.body[:end] if isinstance(x, ast.Assign))
        return [Declared(ast.unparse(x.targets[0]), literal(x.value)) for x in assignments]
    return []


def _long_name(call: ast.Call) -> str | None:
    texts = (x for x in map(literal, call.args) if isinstance(x, str) and x.startswith("--"))
    return next((x[2:].partition("/")[0].strip() for x in texts), None)


def _by_calls(nodes: Sequence[ast.AST]) -> Iterator[Declared]:
    """argparse, Click and Abseil."""
    for call in calls_to(nodes, "add_argument", "add_option", "option"):
        if name := _long_name(call):
            default, required = (literal(keyword(call, x)) for x in ("default", "required"))
            yield Declared(name, default, bool(required))
    for call in calls_to(nodes, *(f"DEFINE_{x}" for x in ("float", "integer", "string", "bool"))):
        if name := literal(keyword(call, "name", 0)):
            yield Declared(name, literal(keyword(call, "default", 1)))


def _parameters(function: ast.FunctionDef) -> Iterator[tuple[ast.arg, ast.expr | None]]:
    given = function.args
    defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults]
    yield from zip([*given.args, *given.kwonlyargs], [*defaults, *given.kw_defaults], strict=True)


def _by_signatures(nodes: Sequence[ast.AST], text: str) -> Iterator[Declared]:
    """Typer and Fire."""
    is_typer = bool(re.search(r"\btyper\b", text))
    runners = calls_to(nodes, "run" if is_typer else "Fire")
    started = {last_name(x.args[0]) for x in runners if x.args}
    for function in (x for x in nodes if isinstance(x, ast.FunctionDef)):
        is_command = is_typer and any(".command" in ast.unparse(x) for x in function.decorator_list)
        for parameter, value in (
            _parameters(function) if is_command or function.name in started else ()
        ):
            inner = [y for x in (parameter, value) if x for y in ast.walk(x)]
            options = calls_to(inner, "Option")
            if calls_to(inner, "Argument") or not (options or value):
                continue
            value = (
                keyword(value, "default", 0)
                if value in options and isinstance(value, ast.Call)
                else value
            )
            usual = parameter.arg.replace("_", "-") if is_typer else parameter.arg
            name = next(filter(None, map(_long_name, options)), usual)
            default = literal(value)
            yield Declared(name, None if default is ... else default, not value or default is ...)


def _by_classes(nodes: Sequence[ast.AST], classes: Sequence[ast.ClassDef]) -> Iterator[Declared]:
    def members(node: ast.expr | None) -> list[ast.stmt]:
        return [y for x in classes if x.name == last_name(node) for y in x.body]

    for call in calls_to(nodes, "HfArgumentParser", "TrlParser"):
        for node in (x for x in ast.walk(call) if isinstance(x, ast.Name | ast.Attribute)):
            for field in (x for x in members(node) if isinstance(x, ast.AnnAssign)):
                value, is_required = field.value, field.value is None
                if isinstance(value, ast.Call):
                    is_required = not any(str(x.arg).startswith("default") for x in value.keywords)
                    value = keyword(value, "default")
                yield Declared(ast.unparse(field.target), literal(value), is_required)
            bases = [y for x in classes if x.name == last_name(node) for y in x.bases]
            if any(last_name(x).endswith("TrainingArguments") for x in (node, *bases)):
                yield from (Declared(*x) for x in _OF_THE_TRAINER.items())
    for call in calls_to(nodes, "LightningCLI"):
        yield from (Declared("seed_everything"), Declared("trainer.default_root_dir"))
        for n, (group, name) in enumerate([("model", "model_class"), ("data", "datamodule_class")]):
            for method in members(keyword(call, name, n)):
                if isinstance(method, ast.FunctionDef) and method.name == "__init__":
                    for parameter, value in list(_parameters(method))[1:]:
                        yield Declared(f"{group}.{parameter.arg}", literal(value), value is None)


def unknown_arguments(names: Iterable[str], texts: Sequence[str]) -> Iterator[str]:
    """A program that parses only the options it knows would ignore a misspelled one."""
    text = "\n".join(texts)
    if BOOL_PARSERS.search(text) or "hydra" in text or not (declared := declared_options(texts)):
        return
    for name in names:
        bare = re.sub(r"^-*(no[-_]?)?", "", name)
        words = {name.lstrip("-"), bare, bare.replace("-", "_")}
        if not any(re.search(rf"(?<![A-Za-z0-9_]){re.escape(x)}", text) for x in words):
            hint = suggestion(f"args.{name}", [f"args.{x}" for x in declared])
            yield f"args.{name} is nowhere in the program's source.{hint}"
