"""Bytes to lines: compression, encodings, line ends, and what stands in for the data."""

import bz2
import gzip
import lzma

import pyarrow as pa
import pytest

from lightning_modules.data.readers import files, limits

EN = "The boy eats.\nA bigger street\n"
DE = "Der Junge ißt Käse.\nEine größere Straße für alle\n"
PAIRS = list(zip(EN.splitlines(), DE.splitlines(), strict=True))

SKIPPABLE_FRAME = b"\x50\x2a\x4d\x18\x04\0\0\0size"


def zstandard(content):
    return pa.compress(content, "zstd", asbytes=True)


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr only": lambda text: text.replace("\n", "\r").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
    "blank lines at the end": lambda text: (text + "\n \n").encode(),
    "joined files' marks": lambda text: text.replace("\n", "\n\ufeff").encode("utf-8-sig"),
    "decomposed": lambda text: text.replace("ä", "a\u0308").encode(),
    "separators inside": lambda text: text.replace(" ", "\r\x85\u2028\x0c\t", 2).encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "zstd": lambda text: zstandard(text.encode()),
    "zstd frames": lambda text: b"".join(zstandard(bytes([x])) for x in text.encode()),
    "pzstd": lambda text: b"".join(
        SKIPPABLE_FRAME + zstandard(line) for line in text.encode().splitlines(keepends=True)
    ),
    **{
        encoding: lambda text, encoding=encoding: text.encode(encoding)
        for encoding in (
            "utf-16",
            "utf-16-le",
            "utf-16-be",
            "utf-32",
            "cp1252",
            "mac_roman",
            "cp850",
        )
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_an_ordinary_form_gives_the_clean_pairs(read_corpus, form):
    assert read_corpus({"train.en": EN, "train.de": FORMS[form](DE)}).train == PAIRS


@pytest.mark.parametrize("size", range(20, 27))
def test_a_chunk_may_end_inside_a_character_or_a_line_end(read_corpus, monkeypatch, size):
    monkeypatch.setattr(files, "CHUNK_BYTES", size)
    assert read_corpus({"a.en": EN * 9, "a.de": FORMS["crlf"](DE * 9)}).train == PAIRS * 9


@pytest.mark.parametrize(
    ("language", "encoding", "text"),
    [
        ("pl", "cp1250", "Mężczyzna w niebieskiej koszuli myje okno, a kobieta czyta książkę."),
        ("ru", "cp1251", "Привет, как дела?"),
        ("el", "cp1253", "Καλημέρα κόσμε"),
        ("tr", "cp1254", "Işığı söndür"),
        ("fr", "cp1252", "L’œuvre coûte 5 €"),
        ("ja", "cp932", "今日はいい天気ですね。"),
        ("zh", "gb18030", "今天天气很好，我们去公园吧。"),
    ],
)
def test_a_code_page_is_found_and_said(read_corpus, language, encoding, text):
    corpus = read_corpus({"a.en": "x", f"a.{language}": text.encode(encoding)}, f"en-{language}")
    assert corpus.train == [("x", text)]
    assert f"read as {encoding}" in corpus.notes


@pytest.mark.parametrize(
    ("language", "encoding", "text"),
    [
        ("pl", "cp1250", "Żółć gęślą jaźń"),
        ("ru", "koi8_u", "Привет, как дела?"),
    ],
)
def test_an_unclear_code_page_is_asked_for(read_corpus, refusal, language, encoding, text):
    files, languages = {"a.en": "x", f"a.{language}": text.encode(encoding)}, f"en-{language}"
    assert "data.encoding" in refusal(files, languages)
    assert read_corpus(files, languages, encoding=encoding).train == [("x", text)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (gzip.compress(DE.encode())[:-12], "cut off"),
        (bz2.compress(DE.encode())[:-12], "cut off"),
        (lzma.compress(DE.encode())[:-12], "cut off"),
        ((2 * zstandard(DE.encode()))[:-12], "cut off"),
        (zstandard(DE.encode()) + b"not a frame", "damaged"),
        (b"\x28\xb5\x2f\xfd\x00\xa8\x09\0\0a", "zstd -d --long=31"),
        (gzip.compress(DE.encode())[:-8] + bytes(8), "damaged"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:12\n", "Git LFS"),
        ("<!DOCTYPE html>\n<title>Sign in</title>\n", "web page"),
        ("404: Not Found", "error message"),
        ('<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', "error message"),
        (b"PK\x03\x04rest", "zip"),
        ("Tür\n".encode() + "Tür\n".encode("cp1252"), ":2: byte 0xFC"),
        ("eins\nzw\0ei\n", ":2: a zero byte"),
        ("eins\nzwei".encode("utf-16")[:-1], ":2: byte"),
        ("eins\n" + "x" * (limits.LINE_CHARACTERS + 1), ":2: the line is longer"),
        ("eins\n" + "x" * (limits.SENTENCE_CHARACTERS + 1), "line 2: the sentence is longer"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 32 else "",
)
def test_a_broken_file_is_named_with_the_cause(refusal, content, words):
    message = refusal({"train.en": EN, "train.de": content})
    assert "train.de" in message and words in message


def test_an_archive_that_unpacks_without_end_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(limits, "WHOLE_FILE_BYTES", 1000)
    assert "500 times" in refusal({"train.tsv.bz2": bz2.compress(b"a\tb\n" * 100_000)})


@pytest.mark.parametrize("english", ["a\nb\n", "a\nb\n\n\n", "a\n\nb\nc\n"])
def test_unequal_files_are_refused(refusal, english):
    message = refusal({"train.en": english, "train.de": "x\ny\nz\n"})
    assert f"train.en has {len(english.splitlines())} lines" in message
    assert "train.de has 3." in message


def test_empty_sides_leave_training_and_stay_in_evaluation(read_corpus):
    sides = {"en": "a\n\n\nd\n\n", "de": "w\nx\n\nz\nend\n"}
    corpus = read_corpus(
        {f"{split}.{k}": v for split in ("train", "test") for k, v in sides.items()}
    )
    assert corpus.train == [("a", "w"), ("d", "z")]
    assert corpus.test == [("a", "w"), ("", "x"), ("", ""), ("d", "z"), ("", "end")]
    assert "dropped 3 pairs with an empty side (lines 2, 3, 5)" in corpus.notes


def test_a_given_encoding_is_for_the_files_that_are_not_utf8(read_corpus):
    corpus = read_corpus({"a.en": "café", "a.de": "5 €".encode("iso8859-15")}, encoding="Latin9")
    assert corpus.train == [("café", "5 €")] and not corpus.notes


def test_a_code_page_is_found_after_any_amount_of_ascii(read_corpus):
    text = "x\n" * 200_000 + DE
    assert read_corpus({"a.en": text, "a.de": text.encode("cp1252")}).train[-1][1] == PAIRS[1][1]
