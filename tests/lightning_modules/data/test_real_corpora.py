"""Corpora that may not be redistributed, read from a `shared` folder beside the repository."""

import json
from pathlib import Path

import pytest

from lightning_modules.data.trees import Tree

SHARED = Path(__file__).resolve().parents[4] / "shared"
CASES = sorted(path.parent for path in SHARED.glob("inputs/*/expected.json"))

pytestmark = pytest.mark.skipif(not SHARED.is_dir(), reason="there is no ../shared folder")


@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_an_awkward_corpus_gives_what_is_expected(read_corpus, refusal, case):
    expected = json.loads((case / "expected.json").read_bytes())
    if "pairs" in expected:
        assert read_corpus(case / "corpus").train == list(map(tuple, expected["pairs"]))
    else:
        message = refusal(case / "corpus").replace(str(case), "")
        assert all(words in message for words in expected["refused_naming"])


@pytest.mark.parametrize(
    ("name", "languages", "sizes"),
    [
        ("multi30k", "en-de", {"train": 29_000, "valid": 1014, "test": 1000}),
        ("news", "en-de", {"train": 30_929, "valid": 3000, "test": 3003}),
        ("tatoeba", "en-hi", {"train": 2915}),
        ("sgml", "en-de", {"test": 75}),
        ("tmx", "en-de", {"train": 3162}),
        ("treebank", None, {"train": 2387, "valid": 304, "test": 347}),
    ],
)
def test_a_real_corpus_reads_whole(read_corpus, name, languages, sizes):
    corpus = read_corpus(SHARED / "data" / name, languages)
    assert {split: len(pairs) for split, pairs in corpus.splits.items()} == sizes


def test_real_trees_keep_every_token(read_corpus):
    trees = [tree for _, tree in read_corpus(SHARED / "data/treebank", None).valid]
    assert " ".join(trees).split() == (SHARED / "data/treebank/dev.ptb").read_text("utf-8").split()
    assert all(str(Tree.parse(tree)) == tree for tree in trees)
