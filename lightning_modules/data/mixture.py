"""All that a language model reads: its sources and its benchmarks. One text is one source."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from lightning_modules.data.question_set import QuestionSet
from lightning_modules.data.text_corpus import Text, TextCorpus


@dataclass(frozen=True)
class Mixture:
    sources: Mapping[str, TextCorpus]
    """In the order of their names."""
    benchmarks: Mapping[str, TextCorpus | QuestionSet]

    @cached_property
    def training(self) -> dict[str, Text]:
        return {name: Text(corpus, "train") for name, corpus in self.sources.items()}

    @cached_property
    def held_out(self) -> dict[str, list[Text]]:
        """A split joins those of all the sources, whatever the mix."""
        corpora = self.sources.values()
        splits = [x for x in ("valid", "test") if all(x in corpus.sizes for corpus in corpora)]
        return {split: [Text(corpus, split) for corpus in corpora] for split in splits} | {
            name: [Text(x, "test" if "test" in x.sizes else "valid")]
            for name, x in self.benchmarks.items()
            if isinstance(x, TextCorpus)
        }

    @cached_property
    def questions(self) -> dict[str, QuestionSet]:
        return {name: x for name, x in self.benchmarks.items() if isinstance(x, QuestionSet)}

    @cached_property
    def digests(self) -> dict[str, str]:
        """Of the training text and of each evaluation set."""
        texts = {"train": [*self.training.values()], **self.held_out}
        digests = {name: _joined([x.digest for x in own]) for name, own in texts.items()}
        return digests | {name: x.digest for name, x in self.questions.items()}

    @property
    def sizes(self) -> dict[str, int]:
        texts = {"train": [*self.training.values()], **self.held_out}
        sizes = {name: sum(x.size for x in own) for name, own in texts.items()}
        return sizes | {name: x.size for name, x in self.questions.items()}

    @property
    def notes(self) -> list[str]:
        named = [*self.sources.items(), *self.benchmarks.items()]
        return [f"{name}: {x}" if name else x for name, own in named for x in own.notes]

    def groups(self, name: str) -> list[str]:
        """Each segment's or question's group. Empty if each is resampled on its own."""
        if name in self.questions:
            groups = [x.group for x in self.questions[name].questions()]
            groups = [f"group {x}" if x else str(n) for n, x in enumerate(groups)]
            return groups if 1 < len(set(groups)) < len(groups) else []
        texts = self.held_out[name]
        if not any(x.split in x.corpus.groups for x in texts):
            return []
        return [
            f"{n} {group}"
            for n, x in enumerate(texts)
            for group in x.corpus.groups.get(x.split) or range(sum(1 for _ in x.segments()))
        ]


def _joined(digests: Sequence[str]) -> str:
    return hashlib.sha256("".join(digests).encode()).hexdigest() if digests[1:] else digests[0]
