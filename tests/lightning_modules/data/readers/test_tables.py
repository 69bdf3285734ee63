"""Delimited text and workbooks."""

import csv
import datetime
import io
import zipfile

import openpyxl
import pytest

from lightning_modules.data.readers import limits

PAIRS = [
    ("Yes", "Ja"),
    ('Well, he said "no".', "Tja; er hörte „nein“."),
    ("NA", "null"),
    ("007", "1.50"),
]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize("header", [[], [("en", "de")]])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("separator", ",;\t|")
def test_any_separator_with_or_without_a_header(read_corpus, separator, quoting, header):
    text = table(header + PAIRS, delimiter=separator, quoting=quoting)
    assert read_corpus({"train.csv": text}).train == PAIRS


@pytest.mark.parametrize(
    "header",
    [
        "de,en", " DE , En ", "de-DE,en_US", "deu,eng", "deu_Latn,eng_Latn", "German,English",
        "Deutsch,Englisch", "German (Austria),English (UK)", "text_de,text_en", "target,source",
        "Translation,English", "Target text,Source text", "German sentence,English sentence",
    ],
)  # fmt: skip
def test_columns_are_found_by_code_name_or_role(read_corpus, header):
    text = f"No.,{header},Notes\n1,Hund,dog,\n"
    assert read_corpus({"train.csv": text}).train == [("dog", "Hund")]


@pytest.mark.parametrize(
    "first",
    [("Hi", "Hallo"), ("German", "Deutsch"), ("No", "Nein"), ("So.", "Ja."), ("source", "Quelle")],
)
@pytest.mark.parametrize("languages", ["en-de", None])
def test_a_first_pair_is_not_taken_for_a_header(read_corpus, first, languages):
    corpus = read_corpus({"train.tsv": "\t".join(first) + "\ndog\tHund"}, languages)
    assert corpus.train == [first, ("dog", "Hund")]
    assert "has no header" in corpus.notes


@pytest.mark.parametrize(
    ("header", "languages"),
    [
        ("id,English,Indonesian", "en-id"),
        ("Portuguese (Portugal),English,Portuguese (Brazil)", "en,pt-BR"),
        ("Chinese (Traditional),English,Chinese (Simplified)", "en,zh-Hans"),
        ("id,Sentence,Translation", "en-de"),
    ],
)
def test_the_closest_name_wins(read_corpus, header, languages):
    assert read_corpus({"a.csv": f"{header}\nother,a,b"}, languages).train == [("a", "b")]


def test_columns_of_language_codes_are_no_header_and_roles_are_a_guess(read_corpus):
    corpus = read_corpus({"a.csv": "from,to,src,tgt\nen,de,a,b\nen,de,c,d"})
    assert corpus.train == [("a", "b"), ("c", "d")]
    assert "a.csv: took 'src' to be en" in corpus.notes


def test_titles_empty_rows_and_repeated_headers_are_skipped_and_said(read_corpus):
    text = "sep=;\nWeek 3\nEnglish;German phrases\n;\nen;de;\na;b;\n\n;;\nen;de;\nc;d\n"
    corpus = read_corpus({"train.csv": text})
    assert corpus.train == [("a", "b"), ("c", "d")]
    assert "lines 2, 3 as a title" in corpus.notes and "repeats (line 9)" in corpus.notes


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        (
            '"Go\tLos\nnow\tjetzt\nhome"\theim\n',
            [('"Go', "Los"), ("now", "jetzt"), ('home"', "heim")],
        ),
        ('Title\n"Go\tLos\nhome"\theim\n', [('"Go', "Los"), ('home"', "heim")]),
        ('"Go"\t"Los"\nnow\tjetzt\n', [('"Go"', '"Los"'), ("now", "jetzt")]),
        ('"Go, now"\tLos\nhome\theim\n', [("Go, now", "Los"), ("home", "heim")]),
        ('"Go\nnow"\tLos\nhome\theim\n', [("Go now", "Los"), ("home", "heim")]),
        ("a b ||| c d\ne ||| f\n", [("a b", "c d"), ("e", "f")]),
    ],
)
def test_quotes_between_tabs_are_text_unless_a_spreadsheet_wrote_them(read_corpus, text, pairs):
    assert read_corpus({"train.txt": text}).train == pairs


@pytest.mark.parametrize(
    "row",
    [
        "{en}\t{de}\tCC-BY 2.0 (France) Attribution: someone #{n}",
        "{n}\t{en}\t{n}0\t{de}",
        "{n}\teng\t{en}\tdeu\t{de}",
        "{en}\t{de}\t0.{n}\tnews",
    ],
)
def test_without_a_header_columns_that_are_not_text_are_passed_over(read_corpus, row):
    pairs = [("a dog", "ein Hund"), ("a cat", "eine Katze"), ("a cow", "eine Kuh")]
    text = "\n".join(row.format(n=n, en=en, de=de) for n, (en, de) in enumerate(pairs))
    assert read_corpus({"deu.txt": text}).train == pairs


@pytest.mark.parametrize(
    ("name", "text", "languages", "pair"),
    [
        ("deu.txt", "dog\tHund\tCC-BY 2.0", "de-en", ("Hund", "dog")),
        ("train.de-en.tsv", "Hund\tdog", "en-de", ("dog", "Hund")),
        ("train.tsv", "собака\tdog", "en-ru", ("dog", "собака")),
    ],
)
def test_without_a_header_the_order_follows_what_evidence_there_is(
    read_corpus, name, text, languages, pair
):
    corpus = read_corpus({name: text}, languages)
    assert corpus.train == [pair]
    assert f"column 2 as {languages[:2]}" in corpus.notes


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.tsv", "a\tb\nc\nd\te\n", "a.tsv:2: 1 cell"),
        ("a.tsv", "a\tb\nc\td\te\nf\tg\n", "a.tsv:2: 3 cells"),
        ("a.csv", "en,de\nWell, yes,Ja\n", "a.csv:2: 3 cells"),
        ("a.csv", 'en,de\na,b\n"c,d\ne,f\n', "a.csv:3: a quoted cell"),
        ("a.csv", "en,fr\na,b\n", "expected en and de, but found 'en', 'fr'"),
        ("a.csv", "English,Comment\na,b\n", "expected en and de"),
        ("a.csv", "en,de,de\na,b,c\n", "could each be de"),
        ("a.tsv", "a dog\tein Hund\tun chien\n", "Add a header"),
        ("a.tsv", "a b\tc\n" * 6 + "en\tde\nd\te\n", "a.tsv:7: this looks like a header"),
        ("a.txt", "Well, yes\nOh, no\n", "one column"),
        ("a.csv", "en,de\n", "no pair"),
        ("a.csv", "", "empty"),
        ("a.xlsx", "en,de\n", "not a workbook"),
    ],
)
def test_a_doubtful_table_is_refused(refusal, name, text, words):
    assert words in refusal({name: text})


def test_a_workbook_gives_the_clean_pairs(read_corpus):
    rows = [["Phrases"], [], [None, "German", "English"], *([None, de, en] for en, de in PAIRS)]
    corpus = read_corpus({"a.xlsx": workbook(about=[["Made by", "me"]], pairs=rows)})
    assert corpus.train == PAIRS
    assert "read the sheet 'pairs' only" in corpus.notes


def test_cells_that_a_spreadsheet_has_changed_are_said(read_corpus):
    rows = [
        ["en", "de"],
        [5.0, 0.1 + 0.2],
        [datetime.date(2024, 1, 5), True],
        ["#NAME?", "x"],
        ["a_x000D_\nb", "c"],
    ]
    corpus = read_corpus({"a.xlsx": workbook(pairs=rows)})
    assert corpus.train == [("5", "0.3"), ("2024-01-05", "TRUE"), ("a b", "c")]
    assert "not text, in rows 2, 3" in corpus.notes and "#NAME? in row 4" in corpus.notes


@pytest.mark.parametrize(
    ("prefix", "words"),
    [(b'<!DOCTYPE x [<!ENTITY a "aa">]>', "EntitiesForbidden"), (b" " * 2**23, "over the limit")],
    ids=["entity", "bomb"],
)
def test_a_hostile_workbook_is_refused(refusal, monkeypatch, prefix, words):
    monkeypatch.setattr(limits, "WHOLE_FILE_BYTES", 1000)
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(workbook(pairs=PAIRS))) as clean,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as changed,
    ):
        for name in clean.namelist():
            changed.writestr(name, prefix * name.endswith("sheet2.xml") + clean.read(name))
    assert words in refusal({"a.xlsx": file.getvalue()})


def test_sheets_may_be_the_splits(read_corpus, refusal):
    first, second = [["en", "de"], ["a", "b"]], [["de", "en"], ["d", "c"]]
    corpus = read_corpus({"a.xlsx": workbook(Train=first, Dev=second)})
    assert corpus.splits == {"train": [("a", "b")], "valid": [("c", "d")]}
    assert "sheet one or two" in refusal({"a.xlsx": workbook(one=first, two=second)})
