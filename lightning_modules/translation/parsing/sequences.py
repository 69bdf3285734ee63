"""Trees as sequences, after Vinyals et al. (2015), and any sequence back as a tree.

`(S (NP (DT a) (NN dog)) (VP (VBZ barks)))` is `S NP w w np VP w vp s`: a label in capitals opens a
bracket, in small letters closes it, and `w` is the next word. Letters alone, so that BPE makes one
token of each.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from lightning_modules.data.trees import EMPTY_ELEMENT, Tree

WORD = "w"
ROOTS = ("", "TOP", "ROOT")
_UNTAGGED = "XX"
DEEPEST = 100


def bare_label(label: str) -> str:
    """`NP-SBJ=2` is `NP`; `-NONE-` stays."""
    return label if label.startswith("-") else re.split("[-=]", label)[0]


def is_tag(tree: Tree) -> bool:
    return all(isinstance(child, str) for child in tree.children)


def _closing(label: str) -> str:
    return label.lower() if label.lower() not in (WORD, label) else "close"


def label_pairs(words: Collection[str]) -> list[tuple[str, str]]:
    """Those of the words that can open a bracket, each with one of them that closes it."""
    labels = (x for x in words if x.isalpha() and x.isupper() and x not in ROOTS)
    return [(label, _closing(label)) for label in labels if _closing(label) in words]


def linearize(tree: Tree) -> str:
    def tokens(node: Tree | str) -> Iterator[str]:
        if isinstance(node, str):
            yield WORD
        elif is_tag(node) or not node.words():
            yield from (WORD for _ in node.words())
        else:
            label = bare_label(node.label).upper()
            inner = [token for child in node.children for token in tokens(child)]
            yield from inner if label in ROOTS else [label, *inner, _closing(label)]

    return " ".join(tokens(tree))


def rebuild(sequence: str, words: Sequence[str]) -> tuple[Tree, bool]:
    """A tree over exactly these words, and whether the sequence had to be repaired.

    A closing token closes the innermost bracket, whatever its label. Spare closings and words
    and empty brackets are dropped; missing words go into the outermost bracket, and brackets
    still open at the end are closed.
    """
    open_nodes: list[tuple[str, list[Tree]]] = [("TOP", [])]
    waiting = [Tree(_UNTAGGED, (word,)) for word in reversed(words)]

    def close() -> None:
        label, children = open_nodes.pop()
        if children:
            open_nodes[-1][1].append(Tree(label, tuple(children)))

    for token in sequence.replace("(", " ").replace(")", " ").split():
        if token == WORD:
            open_nodes[-1][1].extend([waiting.pop()] if waiting else [])
        elif token == token.upper():
            if len(open_nodes) < DEEPEST and token != EMPTY_ELEMENT:
                open_nodes.append((token, []))
        elif len(open_nodes) > 1:
            close()
    while len(open_nodes) > 1:
        close()
    top, missing = open_nodes[0][1], waiting[::-1]
    if len(top) == 1 and not is_tag(top[0]):
        top, missing = [Tree(top[0].label, (*top[0].children, *missing))], []
    tree = Tree("TOP", (*top, *missing))
    return tree, linearize(tree) != " ".join(sequence.split())
