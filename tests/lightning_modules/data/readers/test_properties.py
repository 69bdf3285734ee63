"""Any bytes give pairs or an InputError, and never a pair of two different rows."""

import csv
import gzip
import io
import json
import re
from xml.sax.saxutils import escape

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lightning_modules.data.text import normalize
from lightning_modules.errors import InputError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=40)


def delimited(pairs, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([("en", "de"), *pairs])
    return text.getvalue().encode()


def lines(texts):
    return "".join(text.replace("\n", " ") + "\n" for text in texts).encode()


def segments(texts):
    return lines(f'<seg id="{n}">{escape(text)}</seg>' for n, text in enumerate(texts))


def memory(pairs):
    unit = '<tu><tuv lang="en"><seg>{}</seg></tuv><tuv lang="de"><seg>{}</seg></tuv></tu>'
    return lines(["<tmx>", *(unit.format(*map(escape, pair)) for pair in pairs), "</tmx>"])


def workbook(pairs):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("en", "de"), *pairs]:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def parquet(pairs):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist([{"en": en, "de": de} for en, de in pairs]), file)
    return file.getvalue()


def sides(pairs, write, english, german):
    return {english: write(en for en, _ in pairs), german: write(de for _, de in pairs)}


WRITERS = {
    "parallel": lambda pairs: sides(pairs, lines, "a.en", "a.de"),
    "gzip": lambda pairs: sides(
        pairs, lambda texts: gzip.compress(lines(texts), mtime=0), "a.en.gz", "a.de.gz"
    ),
    "sgml": lambda pairs: sides(pairs, segments, "a-src.en.sgm", "a-ref.de.sgm"),
    "csv": lambda pairs: {"a.csv": delimited(pairs)},
    "tsv": lambda pairs: {"a.tsv": lines("\t".join(map(normalize, pair)) for pair in pairs)},
    "jsonl": lambda pairs: {"a.jsonl": lines(json.dumps({"en": en, "de": de}) for en, de in pairs)},
    "tmx": lambda pairs: {"a.tmx": memory(pairs)},
    "xlsx": lambda pairs: {"a.xlsx": workbook(pairs)},
    "parquet": lambda pairs: {"a.parquet": parquet(pairs)},
}
AWKWARD = [*"\"'\t\n\r,;|<>&\\ ()[]{}\x85\u2028\ufeffäa", "\r\n", '""', "e\u0301"]
awkward_text = st.lists(st.sampled_from(AWKWARD), max_size=6).map("".join)
awkward_bytes = st.binary(max_size=40) | awkward_text.map(str.encode)


@pytest.mark.parametrize("form", WRITERS)
@seeded
@given(st.lists(st.tuples(awkward_text, awkward_text), min_size=1, max_size=5))
def test_awkward_sentences_come_back_as_written(read_corpus, form, tails):
    pairs = [(f"Row {n}{en}", f"Zeile {n}{de}") for n, (en, de) in enumerate(tails)]
    expected = [(normalize(en), normalize(de)) for en, de in pairs]
    assert read_corpus(WRITERS[form](pairs)).train == expected


@pytest.mark.parametrize("form", WRITERS)
@seeded
@given(st.integers(0, 1), st.floats(0, 1), st.integers(0, 3), awkward_bytes)
def test_damage_never_shifts_a_pair(read_corpus, form, which, where, removed, inserted):
    files = WRITERS[form]([(f"Row <{n}{n}{n}>", f"Zeile <{n}{n}{n}>") for n in range(6)])
    name = list(files)[-which]
    at = int(where * len(files[name]))
    files[name] = files[name][:at] + inserted + files[name][at + removed :]
    try:
        pairs = read_corpus(files).train
    except InputError as error:
        assert "a." in str(error) or "a-" in str(error)
        return
    for pair in pairs:
        source_rows, target_rows = (set(re.findall(r"<(\d)\1\1>", text)) for text in pair)
        assert not source_rows or not target_rows or source_rows & target_rows


@pytest.mark.parametrize("suffix", ["txt", "csv", "json", "tmx", "xlsx", "arrow", "ptb"])
@seeded
@given(st.lists(awkward_bytes, max_size=5).map(b"".join), st.sampled_from(["en-de", None]))
def test_any_bytes_give_clean_pairs_or_an_input_error(read_corpus, suffix, content, languages):
    try:
        pairs = read_corpus({f"a.{suffix}": content}, languages).train
    except InputError as error:
        assert f"a.{suffix}" in str(error)
        return
    assert pairs and all(text and text == normalize(text) for pair in pairs for text in pair)
