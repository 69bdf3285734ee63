"""Bracketed trees as pairs of a sentence and its tree."""

from collections.abc import Iterator
from pathlib import Path

from lightning_modules.data.readers.lines import open_text
from lightning_modules.data.readers.records import NumberedPair, Reading
from lightning_modules.data.trees import TreeError, parse_trees
from lightning_modules.errors import InputError

TREE_LANGUAGES = ("words", "tree")


def read_treebank(path: Path, reading: Reading) -> Iterator[NumberedPair]:
    try:
        for line, tree in parse_trees(open_text(path, reading).lines()):
            yield NumberedPair(line, " ".join(tree.words()), str(tree))
    except TreeError as error:
        raise InputError(f"{path}:{error.line}: {error.cause}.") from None
