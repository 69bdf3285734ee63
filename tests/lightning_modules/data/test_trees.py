import pytest

from lightning_modules.data.trees import Tree, TreeError

PENN = "( (S (NP-SBJ (-NONE- *T*-1)) (VP (VB Look) (PRT (RP up))) (. !)))"


def test_a_tree_prints_as_it_was_read():
    assert str(Tree.parse(PENN.replace(" (VP", "\n\t(VP"))) == PENN
    assert Tree.parse("(NP (DT a) (NN cat))") == Tree(
        "NP", (Tree("DT", ("a",)), Tree("NN", ("cat",)))
    )


def test_words_leave_out_empty_elements():
    assert Tree.parse(PENN).words() == ["Look", "up", "!"]


@pytest.mark.parametrize(
    "text", ["", "(S (NN a)", "(S (NN a)))", "(S ())", "(S)", "word", "(A a) (B b)", "(A " * 5000]
)
def test_a_broken_tree_is_refused(text):
    with pytest.raises(TreeError):
        Tree.parse(text)


def test_a_treebank_needs_no_languages(read_corpus):
    files = {"train.mrg": f"{PENN}\n\n(S\n  (# #)\n  (CD 5))\n", "dev.ptb": "(X (NN a))"}
    corpus = read_corpus(files, languages=None)
    assert corpus.languages == ("words", "tree")
    assert corpus.train == [("Look up !", PENN), ("# 5", "(S (# #) (CD 5))")]
    assert corpus.valid == [("a", "(X (NN a))")]


def test_files_of_trees_without_split_names_are_one_set(read_corpus):
    corpus = read_corpus({"wsj_0001.mrg": "(X a)", "wsj_0002.mrg": "(X b)"}, languages=None)
    assert corpus.train == [("a", "(X a)"), ("b", "(X b)")]


def test_an_unclosed_tree_is_named_by_its_first_line(refusal):
    message = refusal({"train.ptb": "(X a)\n( (S (X b))\n( (S (X c)))\n"})
    assert "train.ptb:2: the tree is still open at line 3" in message
