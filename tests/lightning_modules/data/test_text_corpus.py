import gzip
import json
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lightning_modules.data.config import TextConfig, TextTokenizerConfig
from lightning_modules.data.readers.files import CHUNK_BYTES
from lightning_modules.data.text_corpus import prepare_text
from lightning_modules.data.text_tokenizer import TextTokenizer, learn_text_tokenizer
from lightning_modules.errors import InputError

DOCUMENTS = [f" Café {n}:\tthe  <unk> süß\n\nand line two of {n}. " for n in range(100)]
TEXT = "".join(f"{document}\n" for document in DOCUMENTS)
JSONL = "".join(json.dumps({"id": 7, "text": x}) + "\n" for x in DOCUMENTS)


@pytest.fixture
def read(tmp_path):
    def read(files, **keys):
        folder = tmp_path / "corpus"
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, pa.Table):
                pq.write_table(content, folder / name)
            else:
                (folder / name).write_bytes(content.encode() if type(content) is str else content)
        path = folder / next(iter(files)) if len(files) == 1 else folder
        return prepare_text(TextConfig(path=str(path), **keys), tmp_path / "cache")

    return read


def texts(corpus):
    return {split: "".join(corpus.stretches(split)) for split in corpus.sizes}


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": TEXT, "README.md": "no text"},
        {"wiki.train.tokens": "\ufeff" + TEXT.replace("\n", "\r\n").removesuffix("\r\n")},
        {"train.txt": TEXT.replace("\n", "\r").encode("utf-16")},
        {"train.txt.gz": gzip.compress(unicodedata.normalize("NFD", TEXT).encode())},
        {"train.jsonl": JSONL + '{"text": null}\n'},
        {"train.jsonl.zst": pa.compress(JSONL.encode(), "zstd", asbytes=True)},
        {"train.json": json.dumps([{"Text": x, "url": "u"} for x in DOCUMENTS], indent=1)},
        {
            "data/train-00000-of-00002.parquet": pa.table({"content": DOCUMENTS[:9]}),
            "data/train-00001-of-00002.parquet": pa.table({"content": DOCUMENTS[9:]}),
        },
        {
            "Night Train.txt": DOCUMENTS[0],
            "The Acid Test.md": DOCUMENTS[1],
            "Walden": "\n".join(DOCUMENTS[2:]),
        },
    ],
    ids=lambda files: next(iter(files)),
)
def test_every_format_gives_the_same_text(read, files):
    assert texts(read(files | {"dev.txt": "held out"})) == {"train": TEXT, "valid": "held out\n"}


@pytest.mark.parametrize("start", [0, 3], ids=["first shard", "later shard"])
def test_wikitext_as_the_hubs_rows_gives_the_text_of_its_files(read, start):
    lines = [" \n", " = Lobster = \n", " \n", " It is a <unk> . \n", " \n", " \n"][start:]
    rows = pa.table({"text": [line if line.strip() else "" for line in lines]})
    other = pa.table({"text": ["", "A poem\n", "", " indented \n"]})
    found = texts(read({"train.parquet": rows, "valid.txt": "".join(lines), "test.parquet": other}))
    assert found["train"] == found["valid"] == "".join(lines)
    assert found["test"] == "\nA poem\n\n indented \n"


def test_a_line_end_or_an_accent_between_two_chunks_stays_whole(read):
    text = "a" * (CHUNK_BYTES - 1) + "\r\n" + "b " * (CHUNK_BYTES // 2 - 1) + "e\u0301\r\n"
    clean = text.replace("\r", "").replace("e\u0301", "é")
    assert texts(read({"train.txt": text, "valid.txt": "x"}))["train"] == clean


@pytest.mark.parametrize(
    ("name", "content", "whole", "starts"),
    [
        ("one.jsonl", JSONL, TEXT, " Café"),
        ("one.txt", "one more line\n" * 99, None, "one more"),
        ("text8", "word " * 300_000 + "\n", None, " word"),
        ("one.txt", "語" * 999 + "\n", None, "語"),
    ],
    ids=["documents", "lines", "words", "characters"],
)
def test_one_file_is_cut_at_the_largest_unit_with_a_note(read, name, content, whole, starts):
    corpus = read({name: content})
    train, valid, test = texts(corpus).values()
    assert train + valid + test == (whole or content)
    assert valid.startswith(starts) and test.startswith(starts)
    assert len(valid) == pytest.approx(len(train) / 18, rel=0.25)
    assert f"the end of {name} is held out" in corpus.notes[0]
    assert all(0 < len(x.encode()) <= 16_384 for x in corpus.stretches("train"))


def test_splits_and_the_column_can_be_named(read):
    files = {"a.jsonl": JSONL, "b.txt": "second\n", "c.txt": "third\n"}
    corpus = read(files, train="a", valid="b.txt", column="id")
    assert texts(corpus) == {"train": "7\n" * 100, "valid": "second\n"}
    assert corpus.notes[0].startswith("Not used: c.txt.")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.txt": " \n\n"}, "a.txt is empty"),
        ({"a.txt": "Too short."}, "a.txt has 11 bytes of text"),
        ({"train.txt": TEXT, "valid.txt": ""}, "valid.txt is empty"),
        ({"valid.txt": TEXT, "test.txt": TEXT}, "has no training split"),
        ({"train.txt": TEXT, "train.jsonl": JSONL}, "one text twice"),
        ({"a.jsonl": '{"en": "a", "de": "b"}'}, "a.jsonl:1 has no column 'text', only 'en', 'de'"),
        ({"a.jsonl": '{"text": "a"}\n{"url": "b"}'}, "a.jsonl:2 has no column 'text'"),
        ({"a.jsonl": '{"id": 1}\n{"id": 2, "text": "b"}'}, "the first row has only 'id'"),
        ({"a.jsonl": '{"text": "a"}\n{"text": ["b"]}'}, "a.jsonl:2: expected text"),
        ({"a.jsonl": '{"text": "\\ud83d"}'}, "a.jsonl:1: the text has half a character"),
        ({"a.parquet": pa.table({"text": [1]})}, "holds int64, not text"),
        ({"a.csv": "text\nword\n"}, "reads plain text, JSON Lines or Parquet"),
    ],
)
def test_bad_input_is_named(read, files, message):
    with pytest.raises(InputError, match=message):
        read(files)


@pytest.mark.parametrize("kind", ["bpe", "unigram", "bytes"])
def test_pieces_spell_any_text_exactly(kind):
    config = TextTokenizerConfig(type=kind, vocab_size=320)
    tokenizer = TextTokenizer(learn_text_tokenizer([TEXT], config))
    awkward = st.sampled_from(
        [" ", "\n", "\t", "\0", "\u2581", "<unk>", "<0x41>", "the", "<\u2047>"]
    )

    @settings(max_examples=60, derandomize=True, deadline=None, database=None)
    @given(st.lists(awkward | st.text(max_size=3)).map("".join))
    def spells(text):
        assert tokenizer.spell(tokenizer.encode(text)) == text.encode()

    spells()
    assert (len(tokenizer.encode(TEXT)) < len(TEXT)) == (kind != "bytes")
