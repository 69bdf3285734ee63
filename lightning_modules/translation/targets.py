"""What a corpus's target side is: text to translate into, or trees to parse into."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from lightning_modules.data.readers.treebank import TREE_LANGUAGES
from lightning_modules.data.trees import Tree
from lightning_modules.metrics import Counts, TextScorer
from lightning_modules.translation.parsing.evalb import ParseScorer
from lightning_modules.translation.parsing.sequences import linearize, rebuild


class Scorer(Protocol):
    def signatures(self) -> Mapping[str, str]: ...

    def count(self, outputs: Sequence[str]) -> Mapping[str, Counts]: ...


@dataclass(frozen=True)
class TargetForm:
    name: str
    to_text: Callable[[str], str]
    """A reference -> what the model learns to write."""
    from_text: Callable[[str, str], str]
    """What the model wrote, and its source -> the output to save."""
    scorer: Callable[[Sequence[str], str], Scorer]
    """From the references and sacreBLEU's tokenizer. It counts what the model wrote."""


TEXT = TargetForm("text", lambda reference: reference, lambda text, source: text, TextScorer)
TREE = TargetForm(
    "tree",
    lambda reference: linearize(Tree.parse(reference)),
    lambda text, source: str(rebuild(text, source.split())[0]),
    lambda references, tokenize: ParseScorer(references),
)


def target_form(languages: Sequence[str]) -> TargetForm:
    return TREE if tuple(languages) == TREE_LANGUAGES else TEXT


def count_outputs(
    languages: Sequence[str], references: Sequence[str], outputs: Sequence[str], tokenize: str
) -> tuple[Mapping[str, Counts], Mapping[str, str]]:
    """Each metric's counts, and its signature."""
    scorer = target_form(languages).scorer(references, tokenize)
    return scorer.count(outputs), scorer.signatures()
