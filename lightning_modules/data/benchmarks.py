"""A benchmark is cached as a corpus of one split, and joins the corpus that a model trains on."""

from collections.abc import Iterable
from dataclasses import replace

from lightning_modules.data.corpus import Corpus


def with_benchmarks(corpus: Corpus, benchmarks: Iterable[Corpus]) -> Corpus:
    for other in benchmarks:
        corpus = replace(
            corpus,
            digests={**corpus.digests, **other.digests},
            sizes={**corpus.sizes, **other.sizes},
            files={**corpus.files, **other.files},
            groups={**corpus.groups, **other.groups},
            folders={**corpus.folders, **dict.fromkeys(other.digests, other.folder)},
        )
    return corpus
