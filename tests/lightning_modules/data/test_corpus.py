import gzip
import hashlib
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lightning_modules.data import corpus as corpus_module
from lightning_modules.data.config import DataConfig
from lightning_modules.data.corpus import open_corpus, prepare_corpus
from lightning_modules.errors import InputError

FILES = {
    "train.en": "a cat\n\nthe door\n",
    "train.de": "eine Katze\nleer\ndie Tür\n",
    "dev.en": "a dog\n\nend\n",
    "dev.de": "ein Hund\nleer\nEnde\n",
}


@pytest.fixture
def prepare(tmp_path):
    def run(folder, languages="en-de"):
        return prepare_corpus(DataConfig(path=str(folder), languages=languages), tmp_path / "cache")

    return run


def numbered(count, translations=1):
    rows = [f"cat {n}\tKatze {n} {k}\n" for n in range(count) for k in range(translations)]
    return {"all.tsv": "en\tde\n" + "".join(rows)}


def test_only_training_drops_pairs(prepare, write_corpus):
    corpus = prepare(write_corpus(FILES))
    assert (corpus.label, corpus.languages) == ("corpus en-de", ("en", "de"))
    assert corpus.sizes == {"train": 2, "valid": 3}
    assert corpus.pairs("valid") == [("a dog", "ein Hund"), ("", "leer"), ("end", "Ende")]
    assert corpus.dataset("train")[1] == {"source": "the door", "target": "die Tür"}
    assert "dropped 1 pair with an empty side (line 2)" in corpus.notes[0]
    with pytest.raises(InputError, match="no test split"):
        corpus.pairs("test")


def test_digests_are_pinned_because_run_ids_depend_on_them(prepare, write_corpus, tmp_path):
    spelt_out = "a cat\teine Katze\nthe door\tdie Tür\n".encode()
    assert prepare(write_corpus(FILES)).digests["train"] == hashlib.sha256(spelt_out).hexdigest()
    demo = prepare_corpus(DataConfig(languages="fr-de"), tmp_path)
    assert demo.label == "demo en-xx"
    assert {split: digest[:16] for split, digest in demo.digests.items()} == {
        "train": "308bd1674f544f41",
        "valid": "37bb3b0e78726d36",
        "test": "7667ab183cb88531",
    }


def test_the_digest_knows_only_the_pairs(prepare, write_corpus):
    other_form = {
        "Training.csv.gz": gzip.compress(
            "tgt;src\r\neine  Katze;a cat\r\ndie Tür;the door".encode("utf-16")
        ),
        "val.jsonl": '{"src":"a dog","tgt":"ein Hund"}\n{"src":null,"tgt":"leer"}\n'
        '{"src":"end","tgt":"Ende"}',
    }
    assert prepare(write_corpus(other_form), None).digests == prepare(write_corpus(FILES)).digests


def test_the_held_out_split_is_pinned_and_keeps_a_sentences_translations_together(
    prepare, write_corpus
):
    corpus = prepare(write_corpus(numbered(60, translations=2)))
    held = sorted({source for source, _ in corpus.pairs("valid")})
    assert held == ["cat 18", "cat 27", "cat 41"]
    assert corpus.sizes == {"train": 114, "valid": 6}
    assert not set(held) & {source for source, _ in corpus.pairs("train")}
    assert "seeded one of 6 training pairs" in corpus.notes[-1]


def test_at_most_a_thousand_sentences_are_held_out(prepare, write_corpus):
    assert prepare(write_corpus(numbered(21_000))).sizes == {"train": 20_000, "valid": 1000}


def test_a_corpus_that_cannot_train_is_refused(prepare, write_corpus):
    with pytest.raises(InputError, match="too few"):
        prepare(write_corpus(numbered(1)))
    with pytest.raises(InputError, match="no training split"):
        prepare(write_corpus({"test.en": "a", "test.de": "b"}))


def test_a_second_call_reads_nothing_and_says_the_same(prepare, write_corpus, monkeypatch):
    first = prepare(write_corpus(FILES))
    monkeypatch.delattr(corpus_module, "usable_pairs")
    assert prepare(write_corpus(FILES)) == first


def test_a_change_is_seen_under_the_same_size_and_mtime(prepare, write_corpus):
    folder = write_corpus(FILES)
    first, stat = prepare(folder), (folder / "train.en").stat()
    (folder / "train.en").write_text(FILES["train.en"].replace("cat", "cow"))
    os.utime(folder / "train.en", ns=(stat.st_atime_ns, stat.st_mtime_ns))
    second = prepare(folder)
    assert second.pairs("train")[0][0] == "a cow"
    assert second.digests["valid"] == first.digests["valid"]
    assert prepare(folder, "de-en").pairs("train")[0] == ("eine Katze", "a cow")


def test_a_moved_cache_opens(prepare, write_corpus, tmp_path):
    corpus = prepare(write_corpus(FILES))
    pairs = corpus.pairs("valid")
    assert open_corpus(shutil.move(corpus.folder, tmp_path / "moved")).pairs("valid") == pairs


def test_a_torn_cache_is_rebuilt(prepare, write_corpus):
    corpus = prepare(write_corpus(FILES))
    os.truncate(corpus.folder / "valid.arrow", 40)
    assert len(prepare(write_corpus(FILES)).pairs("valid")) == 3


def test_callers_at_once_get_one_folder(prepare, write_corpus, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(prepare, [write_corpus(numbered(3000))] * 4))
    assert results == [results[0]] * 4
    assert [path for path in (tmp_path / "cache").iterdir() if path.is_dir()] == [results[0].folder]


def test_a_kill_or_a_refusal_leaves_nothing_behind(prepare, write_corpus, tmp_path):
    folder, cache = write_corpus(numbered(50)), tmp_path / "cache"
    killed_halfway = (
        "import os, sys, pathlib; from lightning_modules.data import corpus\n"
        "corpus.hold_out = lambda *_: os.kill(os.getpid(), 9)\n"
        "corpus.prepare_corpus(corpus.DataConfig(path=sys.argv[1]), pathlib.Path(sys.argv[2]))"
    )
    assert subprocess.run([sys.executable, "-c", killed_halfway, folder, cache]).returncode == -9
    assert list(cache.glob(".unfinished*/train.arrow"))
    with pytest.raises(InputError):
        prepare(write_corpus({"train.en": "a\nb", "train.de": "c"}))
    corpus = prepare(folder)
    assert [path for path in cache.iterdir() if path.is_dir()] == [corpus.folder]


def test_a_cache_that_cannot_be_written_is_an_input_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        prepare_corpus(DataConfig(), tmp_path / "file" / "cache")


def test_reading_pairs_imports_nothing_heavy(prepare, write_corpus):
    script = (
        "import sys, pathlib; from lightning_modules.data.corpus import open_corpus\n"
        "open_corpus(pathlib.Path(sys.argv[1])).pairs('valid')\n"
        "print(*{'datasets', 'torch', 'pandas', 'openpyxl', 'langcodes'} & set(sys.modules))"
    )
    folder = prepare(write_corpus(FILES)).folder
    assert subprocess.check_output([sys.executable, "-c", script, folder]).split() == []
