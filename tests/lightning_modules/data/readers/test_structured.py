"""JSON, Parquet and saved `datasets` folders."""

import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

PAIRS = [("2024-01-05", "5.1.2024"), ("a door", "eine Tür")]
FLAT = [{"id": 1, "de": de, "en": en} for en, de in PAIRS]
NESTED = [{"id": "1", "translation": {"de": de, "en": en}} for en, de in PAIRS]


def parquet(rows):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), file)
    return file.getvalue()


WRITERS = {
    "lines.jsonl": lambda rows: "\n\n".join(map(json.dumps, rows)),
    "lines.json": lambda rows: "\n".join(map(json.dumps, rows)),
    "lines.txt": lambda rows: "\n".join(map(json.dumps, rows)),
    "array.json": json.dumps,
    "wrapped.json": lambda rows: json.dumps({"data": rows}, indent=2),
    "indented.jsonl": lambda rows: "\n".join(json.dumps(row, indent=2) for row in rows),
    "rows.parquet": parquet,
    "rows.parquet.gz": lambda rows: gzip.compress(parquet(rows)),
}


@pytest.mark.parametrize("rows", [FLAT, NESTED], ids=["flat", "nested"])
@pytest.mark.parametrize("name", WRITERS)
def test_flat_and_nested_rows(read_corpus, name, rows):
    assert read_corpus({name: WRITERS[name](rows)}).train == PAIRS


def test_json_values_stay_as_they_are_spelt(read_corpus):
    text = '{"en": 1.50, "de": 1e3}\n{"de": null, "en": "x"}\n{"de": "b", "en": "a"}'
    corpus = read_corpus({"a.jsonl": text})
    assert corpus.train == [("1.50", "1e3"), ("a", "b")]
    assert "(line 2)" in corpus.notes


def test_json_rows_may_be_arrays(read_corpus):
    assert read_corpus({"a.jsonl": '["de", "en"]\n["b", "a"]'}).train == [("a", "b")]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"en": "a", "de": "b', "not valid JSON"),
        ('{"en": "a", "fr": "b"}', "expected en and de, but found 'en', 'fr'"),
        ('{"en": "a", "de": ["b", "c"]}', "found an array"),
        ('{"en": "a", "de": "b", "de": "c"}', "a key is repeated"),
        ('{"en": "a", "de": "\\ud83d"}', "U+D83D"),
        ('"a"', "expected an object"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_json_line_is_named(refusal, line, words):
    message = refusal({"a.jsonl": '{"en": "x", "de": "y"}\n' + line})
    assert words in message and ("a.jsonl:2" in message or "a.jsonl, line 2" in message)


def test_bad_parquet_is_refused(refusal):
    assert "cut off" in refusal({"a.parquet": parquet(FLAT)[:-20]})
    assert "'de' holds int64" in refusal({"a.parquet": parquet([{"en": "a", "de": 7}])})
    assert "Git LFS" in refusal({"a.parquet": "version https://git-lfs.github.com/spec/v1"})


def test_a_saved_datasets_folder(read_corpus, refusal, tmp_path):
    from datasets import Dataset, DatasetDict

    splits = {"train": Dataset.from_list(NESTED), "validation": Dataset.from_list(NESTED[1:])}
    DatasetDict(splits).save_to_disk(tmp_path / "both", num_shards={"train": 2, "validation": 1})
    assert read_corpus(tmp_path / "both").splits == {"train": PAIRS, "valid": PAIRS[1:]}
    assert read_corpus(tmp_path / "both" / "train").splits == {"train": PAIRS}

    shard = next((tmp_path / "both" / "train").glob("*.arrow"))
    shard.write_bytes(shard.read_bytes()[:-8])
    assert "cut off" in refusal(tmp_path / "both")
