from collections import Counter

import numpy as np
import pytest

from lightning_modules.data.config import DataConfig
from lightning_modules.data.corpus import prepare_corpus
from lightning_modules.errors import SettingError
from lightning_modules.special_tokens import END, UNKNOWN
from lightning_modules.translation.batches import SentenceSteps
from lightning_modules.translation.encoded import encode_corpus
from tests.support import write_small_corpus


def encoded(tmp_path, vocab_size=330):
    config = DataConfig(path=str(tmp_path / "corpus"), languages="en-de")
    return encode_corpus(
        prepare_corpus(config, tmp_path / "cache"), vocab_size, tmp_path / "pieces"
    )


@pytest.fixture
def corpus(tmp_path):
    write_small_corpus(tmp_path / "corpus")
    return encoded(tmp_path)


def test_any_text_round_trips_and_no_output_breaks_a_line(corpus):
    line = "Ärger 42? ½ ﬁ 猫 😀"
    [ids] = corpus.tokenizer.encode([line])
    assert UNKNOWN not in ids and corpus.tokenizer.decode(ids) == line
    newline = corpus.tokenizer.pieces(range(300)).index("<0x0A>")
    assert "\n" not in corpus.tokenizer.decode([*ids, newline, *ids])


def test_the_vocabulary_comes_from_the_training_split_alone(corpus, tmp_path):
    (tmp_path / "corpus" / "valid.de").write_text("zzzzzz zzzzzz\n" * 12)
    for path in (tmp_path / "pieces").glob("*/target.ids"):
        path.write_bytes(b"cut")  # so that it is learned again
    again = encoded(tmp_path)
    assert again.tokenizer.model == corpus.tokenizer.model
    assert isinstance(again.train.source.ids.base, np.memmap)


def test_too_small_a_vocabulary_is_explained(tmp_path):
    write_small_corpus(tmp_path / "corpus")
    with pytest.raises(SettingError, match=r"vocab_size \(270\) is too small.* need 2\d\d"):
        encoded(tmp_path, 270)


def test_an_epoch_holds_each_usable_pair_once_within_the_limits(corpus):
    pairs, updates = corpus.train, SentenceSteps(corpus.train, 25, 150, 90, seed=1)
    usable = pairs.within(25)
    assert 0 < len(usable) < 300
    expected = Counter((*target.tolist(), END) for target in pairs.target.take(usable))
    orders = []
    for epoch in range(2):
        orders.append([])
        for step in range(updates.per_epoch):
            update = updates.at(epoch * updates.per_epoch + step)
            assert update.tokens == sum(len(batch.labels) for batch in update.batches) <= 150
            for batch in update.batches:
                assert max(batch.source.numel(), batch.target.numel()) <= 90
                ends = (batch.labels == END).nonzero().flatten() + 1
                orders[-1] += [tuple(x.tolist()) for x in batch.labels.tensor_split(ends[:-1])]
        assert Counter(orders[-1]) == expected
    assert orders[0] != orders[1]


def test_an_update_depends_on_seed_and_step_alone_whatever_the_processes(corpus):
    def labels(updates, step, *place):
        return [x for batch in updates.at(step, *place).batches for x in batch.labels.tolist()]

    walked, fresh, other = (SentenceSteps(corpus.train, 99, 150, 60, seed) for seed in (1, 1, 2))
    whole = [labels(walked, step) for step in range(70)]
    assert labels(fresh, 69) == whole[69] != labels(other, 69)
    shares = [x for rank in range(7) for x in labels(fresh, 3, rank, 7)]
    assert Counter(shares) == Counter(whole[3])
    assert len({len(fresh.at(3, rank, 7).batches) for rank in range(7)}) == 1


def test_whole_words_are_one_token_each_and_leave_the_targets_alone(corpus, tmp_path):
    config = DataConfig(path=str(tmp_path / "corpus"), languages="en-de")
    pairs = prepare_corpus(config, tmp_path / "cache")
    words = encode_corpus(pairs, 330, tmp_path / "pieces", "words")
    lengths = [len(source.split()) for source, _ in pairs.pairs("train")]
    assert words.train.source.lengths.tolist() == lengths != corpus.train.source.lengths.tolist()
    assert np.array_equal(words.train.target.ids, corpus.train.target.ids)
    [ids] = words.tokenizer.encode_words(["the 猫 ▁ undog"])
    assert len(ids) == 4 and words.tokenizer.pieces(ids)[0] == "▁the"


def test_text_is_lowercased_and_split_as_moses_does(tmp_path):
    folder = write_small_corpus(tmp_path / "corpus")
    (folder / "valid.en").write_text("A man's “Dog”, at 3.5 m.\n\x01\n")
    (folder / "valid.de").write_text("Ein T-Shirt, z. B. „Groß“!\nÄ\n")

    def pairs(**keys):
        config = DataConfig(path=str(folder), languages="en-de", **keys)
        return prepare_corpus(config, tmp_path / "cache").pairs("valid")

    assert pairs()[1] == ("\x01", "Ä") and pairs(lowercase=True)[1] == ("\x01", "ä")
    assert pairs(lowercase=True, moses=True) == [
        ('a man \'s " dog , " at 3.5 m .', 'ein t-shirt , z. b. " groß " !'),
        ("\x01", "ä"),
    ]
