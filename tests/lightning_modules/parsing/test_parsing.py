import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lightning_modules.data.trees import Tree, parse_trees
from lightning_modules.metrics import f1
from lightning_modules.translation.parsing.evalb import (
    ParseScorer,
    Rules,
    bracket_counts,
    brackets,
    tagged_words,
)
from lightning_modules.translation.parsing.sequences import linearize, rebuild
from tests.support import real_data

TREE = "( (S (NP-SBJ (DT A) (NN dog)) (VP (VBZ gives) (PRT (RP up)) (NP (-NONE- *))) (. .)))"


def test_a_tree_is_a_sequence_without_tags_functions_or_traces():
    assert linearize(Tree.parse(TREE)) == "S NP w w np VP w PRT w prt vp w s"


@pytest.mark.parametrize(
    ("output", "counts", "repaired"),
    [
        ("S NP w w np VP w PRT w prt vp w s", [4, 4, 4], 0),
        ("S NP w w np VP w ADVP w advp w vp s", [4, 4, 4], 0),  # ADVP is PRT; "." has no place
        ("S NP NP w w np np w w w s", [2, 4, 3], 0),
        ("S NP w w np VP w", [2, 4, 3], 1),
        ("", [0, 4, 0], 1),
    ],
)
def test_outputs_are_repaired_and_counted_never_skipped(output, counts, repaired):
    found = ParseScorer([TREE]).count([output])
    assert found["f1"].tolist() == [counts] and found["repaired"].tolist() == [[repaired, 1]]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["w", "w", "S", "NP", "s", "np", "(", "-NONE-", "TOP", "x)", "."])))
def test_any_sequence_gives_a_tree_over_exactly_the_sentence(tokens):
    words = ["A", "dog", "gives", "up", "."]
    assert Tree.parse(str(rebuild(" ".join(tokens), words)[0])).words() == words
    assert ParseScorer([TREE]).count([" ".join(tokens)])["f1"][0, 1] == 4


def test_evalbs_own_sample():
    folder = real_data("evalb")
    rules, totals = Rules({"TOP", "-NONE-", ",", ":", "``", "''"}, {"TT": "T"}), np.zeros(3)
    lines = [(folder / f"sample.{kind}").read_text().splitlines() for kind in ("gld", "tst")]
    for pair in zip(*lines, strict=False):
        if not all(line.strip() for line in pair):
            continue
        trees = [Tree.parse(f"(TOP {line})") for line in pair]
        tagged = [list(tagged_words(tree)) for tree in trees]
        words = [[word.lower() for tag, word in x if tag not in rules.deleted] for x in tagged]
        if words[0] == words[1]:  # EVALB leaves out the others as errors
            found = [
                brackets(x, [tag for tag, _ in y], rules)
                for x, y in zip(trees, tagged, strict=True)
            ]
            totals += bracket_counts(*found)
    assert totals.tolist() == [86, 98, 95]
    assert f1(totals) == pytest.approx(2 / (1 / 87.76 + 1 / 90.53), abs=0.01)


def test_real_trees_survive_the_round_trip():
    lines = (real_data("treebank") / "dev.ptb").read_text().split("\n")
    trees = [tree for _, tree in parse_trees(lines)]
    counts = ParseScorer(list(map(str, trees))).count(list(map(linearize, trees)))
    assert f1(counts["f1"].sum(0)) == 100 and not counts["repaired"][:, 0].any()
