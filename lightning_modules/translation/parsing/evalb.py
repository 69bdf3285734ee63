"""Labelled brackets by EVALB's rules (Sekine and Collins)."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lightning_modules.data.trees import EMPTY_ELEMENT, Tree
from lightning_modules.metrics import Counts
from lightning_modules.translation.parsing.sequences import ROOTS, bare_label, is_tag, rebuild


@dataclass(frozen=True)
class Rules:
    deleted: Collection[str]
    """A bracket with such a label does not count; a word with such a tag takes no position."""
    equal: Mapping[str, str]


COLLINS = Rules({*ROOTS, EMPTY_ELEMENT, ",", ":", "``", "''", "."}, {"PRT": "ADVP"})


def tagged_words(tree: Tree) -> Iterator[tuple[str, str]]:
    """Without empty elements."""
    for child in tree.children if tree.label != EMPTY_ELEMENT else ():
        yield from [(tree.label, child)] if isinstance(child, str) else tagged_words(child)


def brackets(tree: Tree, tags: Sequence[str], rules: Rules) -> Counter[tuple[str, int, int]]:
    """`tags` decide which words are deleted. Our parser writes none, so it gets the reference's."""
    found: Counter[tuple[str, int, int]] = Counter()
    counted = iter(tag not in rules.deleted for tag in tags)

    def visit(node: Tree | str, start: int) -> int:
        if isinstance(node, str):
            return start + next(counted)
        end = start
        for child in node.children if node.label != EMPTY_ELEMENT else ():
            end = visit(child, end)
        label = bare_label(node.label).upper()
        if end > start and not is_tag(node) and label not in rules.deleted:
            found[rules.equal.get(label, label), start, end] += 1
        return end

    visit(tree, 0)
    return found


def bracket_counts(
    reference: Counter[tuple[str, int, int]], output: Counter[tuple[str, int, int]]
) -> list[int]:
    return [(reference & output).total(), reference.total(), output.total()]


class ParseScorer:
    """Every output is repaired until it is a tree over its sentence, so none is skipped."""

    def __init__(self, references: Sequence[str]) -> None:
        self._trees = [Tree.parse(reference) for reference in references]

    def signatures(self) -> dict[str, str]:
        return {"f1": "EVALB|params:COLLINS|length:all|tags:gold"}

    def count(self, outputs: Sequence[str]) -> dict[str, Counts]:
        matches, repairs = [], []
        for reference, output in zip(self._trees, outputs, strict=True):
            tags = [tag for tag, _ in tagged_words(reference)]
            tree, repaired = rebuild(output, reference.words())
            matches.append(bracket_counts(*(brackets(x, tags, COLLINS) for x in (reference, tree))))
            repairs.append([repaired, 1])
        return {"f1": np.array(matches, np.float64), "repaired": np.array(repairs, np.float64)}
