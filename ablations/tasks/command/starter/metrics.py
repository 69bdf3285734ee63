"""The validation metrics that a program's source logs, returns or prints."""

import ast
import re
from collections.abc import Callable, Iterator, Sequence

from ablations.tasks.command.declarations import calls_to, literal
from ablations.tasks.command.options import nodes_of

_VALID = r"(?i:val|valid|validation|eval|dev)"
_NAME = rf"(?<![\w/])((?:(?:{_VALID}|(?i:train|training|test|best)) )?[A-Za-z][\w/@]*)"
_PRINTED = re.compile(
    rf"""{_NAME}(?:[ :=]+(?:\{{|%[.\d]*[fg]|\$)|[ :=]+["'],)|print\(["']{_NAME}["'],"""
)
_KEY = re.compile(r"""["']([A-Za-z][\w/@]*)["']\s*:""")
_NOT_A_SCORE = re.compile(r"(?i)train|test|best|time|seconds|memory|duration")
_MOST = 4


def _keys_in(node: ast.AST) -> Iterator[str]:
    for inner in ast.walk(node):
        if isinstance(inner, ast.Dict):
            yield from (x for x in map(literal, inner.keys) if isinstance(x, str))
    yield from (y.arg for x in calls_to(ast.walk(node), "dict") for y in x.keywords if y.arg)


def _logged_by_lightning(nodes: Sequence[ast.AST]) -> Iterator[str]:
    for call in calls_to(nodes, "log", "log_dict"):
        if not (ast.unparse(call.func).startswith("self.") and call.args):
            continue
        # In f"{stage}_loss", the stage of interest is the validation.
        name = re.fullmatch(r"f?'([^']+)'", re.sub(r"\{\w+\}", "val", ast.unparse(call.args[0])))
        yield from [name[1]] if name else _keys_in(call)


def _logged_by_a_trainer(nodes: Sequence[ast.AST], text: str) -> Iterator[str]:
    if "transformers" not in text or not re.search(r"Trainer\(", text):
        return
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and "metric" in node.name:
            yield from (f"eval_{x.removeprefix('eval_')}" for x in _keys_in(node))
    yield "eval_loss"


def _printed(text: str) -> Iterator[str]:
    for found in _PRINTED.finditer(text):
        words = (found[1] or found[2]).split()
        yield "_".join(x.lower() if x.istitle() else x for x in words)
    yield from _KEY.findall(text) if "json" in text else ()


def metric_names(texts: Sequence[str], is_a_metric: Callable[[str], object]) -> list[str]:
    nodes, text = nodes_of(texts), "\n".join(texts)
    for found in (_logged_by_lightning(nodes), _logged_by_a_trainer(nodes, text), _printed(text)):
        names = [x for x in found if is_a_metric(x) and not _NOT_A_SCORE.search(x)]
        on_valid = [x for x in names if re.search(rf"(?<![A-Za-z]){_VALID}(?![a-z])", x)]
        spellings: dict[str, str] = {}
        for name in on_valid or names:
            spellings.setdefault(re.sub(rf"^{_VALID}[_/]", "", name).lower(), name)
        if spellings:
            return list(spellings.values())[:_MOST]
    return []
