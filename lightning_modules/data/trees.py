"""Penn-style bracketed trees."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lightning_modules.data.readers import limits
from lightning_modules.errors import InputError

EMPTY_ELEMENT = "-NONE-"
_TOKEN = re.compile(r"[()]|[^\s()]+")


class TreeError(InputError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line
        self.cause = cause


@dataclass(frozen=True)
class Tree:
    """A label over subtrees or words. The Penn Treebank's outermost label is empty."""

    label: str
    children: tuple["Tree | str", ...]

    @staticmethod
    def parse(text: str) -> "Tree":
        trees = list(parse_trees(text.split("\n")))
        if len(trees) != 1:
            raise TreeError(trees[1][0] if trees else 1, f"expected one tree, found {len(trees)}")
        return trees[0][1]

    def words(self) -> list[str]:
        """Left to right, without traces and other empty elements."""
        if self.label == EMPTY_ELEMENT:
            return []
        words = []
        for child in self.children:
            words += [child] if isinstance(child, str) else child.words()
        return words

    def __str__(self) -> str:
        return f"({self.label} {' '.join(map(str, self.children))})"


def parse_trees(lines: Iterable[str]) -> Iterator[tuple[int, Tree]]:
    """Each tree with the line on which it starts. Lines between trees may be # comments."""
    open_nodes: list[list[Tree | str]] = []  # the label, then the children
    start = length = 0
    for number, line in enumerate(lines, 1):
        # Old Penn files open with a copyright notice in lines like *x*.
        if not open_nodes and line.lstrip().startswith(("#", "*x*")):
            continue
        for token in _TOKEN.findall(line):
            length += len(token)
            if token == "(":
                if not open_nodes:
                    start, length = number, 0
                elif not open_nodes[-1]:
                    if len(open_nodes) > 1:
                        raise TreeError(start, f"the tree is still open at line {number}")
                    open_nodes[-1].append("")
                open_nodes.append([])
            elif not open_nodes:
                raise TreeError(number, f"{token[:40]!r} is outside any tree")
            elif token != ")":
                open_nodes[-1].append(token)
            else:
                label, *children = open_nodes.pop() or [""]
                if not children:
                    raise TreeError(number, "a bracket has no word or subtree")
                tree = Tree(str(label), tuple(children))
                if open_nodes:
                    open_nodes[-1].append(tree)
                else:
                    yield start, tree
            if len(open_nodes) > limits.NESTING or length > limits.SENTENCE_CHARACTERS:
                raise TreeError(
                    start,
                    f"the tree is not closed within the limits of {limits.NESTING} levels and "
                    f"{limits.SENTENCE_CHARACTERS:,} characters",
                )
    if open_nodes:
        raise TreeError(start, "the tree is never closed")
